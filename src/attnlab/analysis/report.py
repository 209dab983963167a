"""A comparison as a table, as CSV and as a page."""

import csv
import io
import math
from collections import defaultdict
from typing import Any

from attnlab.analysis.compare import Group, Result, scored
from attnlab.analysis.statistics import mean_interval
from attnlab.terminal import number
lazy from attnlab.analysis.pages import render
lazy from attnlab.analysis.plots import Line, Panel, to_svg

Groups = list[tuple[Group, list[Result]]]
MAX_CURVES = 30  # in one plot


def rows(groups: Groups) -> list[list[Any]]:
    """With a header. A column that has nothing to say is left out."""
    metrics = {group.metric for group, runs in groups if runs[0].settings}
    score = f"{next(iter(metrics))} ± 95%" if len(metrics) == 1 else "mean ± 95%"
    header = ["variant", "seeds", "metric", score, "chance", "guess", "solved", "steps to solve"]
    table: list[list[Any]] = [[*header, "seconds", "verdict", "not counted"]]
    for group, _ in groups:
        left = {status: n for status, n in group.statuses.items() if status != "finished"}
        left["repeated or unscored"] = group.statuses.get("finished", 0) - group.seeds
        spread = "" if group.interval is None else f" ± {group.interval:.2g}"
        table.append(
            [
                group.name,
                group.seeds,
                group.metric if len(metrics) > 1 else "",
                number(group.mean) + spread,
                group.chance,
                group.guess,
                None if group.solved is None else f"{group.solved}/{group.attempts}",
                group.steps_to_solve,
                group.seconds_to_solve and round(group.seconds_to_solve, 1),
                group.verdict,
                ", ".join(f"{n} {status}" for status, n in left.items() if n),
            ]
        )
    columns = (c for c in zip(*table, strict=True) if any(cell not in ("", None) for cell in c[1:]))
    return [list(row) for row in zip(*columns, strict=True)]


def to_csv(groups: Groups) -> str:
    keys = list(dict.fromkeys(key for group, _ in groups for key in group.settings))
    fields = [name for name, cell in vars(groups[0][0]).items() if type(cell) not in (list, dict)]
    statuses = ("finished", "failed", "interrupted", "running", "pending", "unreadable")
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_inert, [*fields, *statuses, *keys]))
    for group, _ in groups:
        cells = [getattr(group, name) for name in fields]
        cells += [group.statuses.get(status, 0) for status in statuses]
        writer.writerow(map(_inert, cells + [group.settings.get(key) for key in keys]))
    return "\ufeff" + text.getvalue()  # without the mark, spreadsheets guess another encoding


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r", "\n")
    )
    return f"'{cell}" if risky else cell


def curve(runs: list[Result], metric: str) -> tuple[list[float], list[float], list[float | None]]:
    """Steps, means and half-widths. A run that stopped at its target keeps its last score."""
    series = [
        {row["step"]: row[metric] for row in run.history if row.get(metric) is not None}
        for run in scored(runs) or runs
    ]
    steps = sorted({step for one in series for step in one})
    steps = steps[:: -max(1, math.ceil(len(steps) / 200))][::-1]
    points = defaultdict(list)
    for one in filter(None, series):
        last = max(one)
        for step in steps:
            if (value := one.get(min(step, last))) is not None:
                points[step].append(value)
    means, halves = (
        zip(*(mean_interval(points[step]) for step in steps), strict=True) if steps else ((), ())
    )
    return steps, list(means), list(halves)


def to_html(groups: Groups, unfinished: list[Result]) -> str:
    plots = []
    for metric in dict.fromkeys([group.metric for group, _ in groups] + ["val/loss"]):
        lines = [Line(group.name, *curve(runs, metric)) for group, runs in groups]
        lines = [line for line in lines if line.x]
        chances = {group.chance for group, _ in groups if group.metric == metric} - {None}
        levels: Any = {"chance": chances.pop()} if len(chances) == 1 else {}
        for start in range(0, len(lines), MAX_CURVES):
            panel = Panel("step", metric, lines[start : start + MAX_CURVES], levels=levels)
            values = [y for line in panel.lines for y in line.y] + list(levels.values())
            panel.log = (
                "y" if metric.endswith("loss") and max(values) > 20 * min(values) > 0 else ""
            )
            plots.append(to_svg(panel))
    return render("report.html", rows=rows(groups), plots=plots, unfinished=unfinished)
