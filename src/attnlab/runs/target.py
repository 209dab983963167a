"""When a task counts as solved."""

from typing import Any

from attnlab.analysis.statistics import is_better


def first_solved(
    history: list[dict[str, float]], target: dict[str, Any]
) -> dict[str, float] | None:
    """The first validation that reached the target."""
    metric, value = target["metric"], target["value"]
    rows = (row for row in history if value is not None and row.get(metric) is not None)
    return next((row for row in rows if not is_better(metric, value, row[metric])), None)
