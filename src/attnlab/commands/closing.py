"""What is printed when a run or a sweep ends."""

import sys
from pathlib import Path
from typing import Any

from attnlab.analysis.compare import compare
from attnlab.analysis.report import rows
from attnlab.runs import signals
from attnlab.runs.folder import RunFolder, sweep_jobs
from attnlab.runs.results import read_result
from attnlab.runs.user_code import trust_flag
from attnlab.terminal import command, say, table

OWN_COPY = "\nThat uses the run's copy of your code. After a fix to the code, train a new run."


def score_table(metrics: dict[str, float], baselines: dict[str, dict[str, float]]) -> str:
    baselines = dict(baselines)
    if "val/on_target_uniform" in metrics:
        baselines["uniform"] = {"val/on_target": metrics["val/on_target_uniform"]}
    names = [name for name in ("val/loss", "val/accuracy", "val/on_target") if name in metrics]
    body = [
        [name, metrics[name], *(scores.get(name, "") for scores in baselines.values())]
        for name in names
    ]
    return table([["", "score", *baselines], *body])


def close_run(folder: RunFolder, summary: dict[str, Any]) -> int:
    status, step, settings = summary["status"], summary.get("step", 0), folder.settings()
    trust = trust_flag(settings)
    resume = command("attnlab", "resume", folder, *trust)
    if status == "failed":
        say(
            f"error: {summary['error']}\nThe run failed, and is saved at step {step:,}. "
            f"To go on: {resume}" + OWN_COPY * bool(settings["record"]["sources"]),
            sys.stderr,
        )
        return 1
    early = status == "finished" and step < settings["trainer"]["max_steps"]
    why = ", on reaching the target" * early
    say(f"{status.capitalize()} at step {step:,}{why}, after {summary.get('seconds', 0):.1f} s.")
    if summary["metrics"]:
        say(score_table(summary["metrics"], summary["baselines"]))
    say(f"Run folder: {folder}")
    if status != "finished":
        say(f"To go on: {resume}")
        return signals.exit_code()
    say(f"Next: {command('attnlab', 'inspect', folder, *trust)}")
    say(f"  or: {command('tensorboard', '--logdir', _logdir(folder.path))}")
    return 0


def close_sweep(path: Path, launcher: list[str]) -> int:
    """`launcher` holds the overrides that chose one, which a resume must repeat."""
    jobs = sweep_jobs(path) or []
    results = [read_result(job) for job in jobs]
    if results:
        say(table(rows(compare(results))))
    failed = [result for result in results if result.error]
    for result in failed:
        say(f"{result.status}: {result.path}: {result.error}", sys.stderr)
    say(f"Sweep folder: {path}")
    if results and all(result.status == "finished" for result in results):
        say(f"Next: {command('attnlab', 'report', path)}")
        return 0
    trust = ["--trust"] if any(trust_flag(job.settings()) for job in jobs) else []
    say(f"To go on: {command('attnlab', 'resume', path, *launcher, *trust)}")
    return signals.exit_code() if signals.received else 1


def _logdir(path: Path) -> Path:
    return Path("outputs") if path.resolve().is_relative_to(Path("outputs").resolve()) else path
