"""Read run folders for a comparison. Needs no torch, and is safe while they are being written."""

import hashlib
from pathlib import Path
from typing import Any

from attnlab.analysis.compare import Result
from attnlab.errors import UsageError
from attnlab.runs.folder import RunFolder, sweep_jobs
from attnlab.runs.schema import Settings, flatten
from attnlab.runs.target import first_solved

# Settings that say where and how a run was watched, and not what it computed.
INCIDENTAL = (
    *("seed", "threads", "objective", "checkpoint_seconds", "callbacks.", "record."),
    *("trainer.log_every_n_steps", "trainer.enable_progress_bar", "trainer.detect_anomaly"),
    *("trainer.accelerator", "trainer.strategy", "data.encoding"),
)


def find_runs(paths: list[Path]) -> list[RunFolder]:
    """Every run at or below the paths, once each. A job whose folder is gone is still listed."""
    found: dict[Path, RunFolder] = {}
    for path in paths:
        runs = [
            RunFolder(file.parent) for file in sorted(path.rglob("config.yaml")) if _is_run(file)
        ]
        for listing in sorted(path.rglob("sweep.json")):
            runs += sweep_jobs(listing.parent) or []
        if not runs:
            raise UsageError(
                f"There are no runs in {path}. Give a run or sweep folder, or outputs."
            )
        found |= {run.path.resolve(): run for run in runs}
    return list(found.values())


def _is_run(config: Path) -> bool:
    return config.with_name("summary.json").exists() or config.read_bytes().startswith(b"format:")


def read_result(folder: RunFolder, metric: str | None = None) -> Result:
    try:
        settings, status = folder.settings(), folder.status()
        summary, history, target = folder.summary(), folder.history(), settings["target"]
        text = folder.task_state().get("sha256")
    except (UsageError, OSError) as error:
        return Result(str(folder), "unreadable", str(error))
    metric = metric or target["metric"]
    baselines = summary.get("baselines", {})
    data = {
        key: value
        for key, value in settings["data"].items()
        if key not in ("batch_size", "path", "encoding")
    }
    return Result(
        path=str(folder),
        status=status,
        error=summary.get("error"),
        seed=settings["seed"],
        settings=_variant(settings, text),
        task=repr((sorted(data.items()), text)),
        metric=metric,
        score=summary.get("metrics", {}).get(metric),
        chance=(baselines.get("uniform", {}) | baselines.get("chance", {})).get(metric),
        guess=baselines.get("guess", {}).get(metric),
        target=target["value"],
        solved=first_solved(history, target),
        stops=target["stop"] and metric == target["metric"],
        history=history,
    )


def _variant(settings: Settings, text: str | None) -> dict[str, Any]:
    record = settings["record"]
    choices = {
        group: record["choices"][group] for group in ("model", "data", "attention", "optimizer")
    }
    flat = {
        key: value for key, value in flatten(settings).items() if not key.startswith(INCIDENTAL)
    }
    if record["sources"]:
        flat["source.code"] = hashlib.sha256(
            repr(sorted(record["sources"].items())).encode()
        ).hexdigest()[:8]
    if text:
        flat["data.text"] = text[:8]
    # A rate that was changed half way is not the same as one that was used throughout.
    if changes := [
        f"{key}@{change['step']}"
        for change in record["changes"]
        for key in change["settings"]
        if change["step"] and not key.startswith((*INCIDENTAL, "data.path"))
    ]:
        flat["resume.changed"] = ",".join(changes)
    return choices | flat
