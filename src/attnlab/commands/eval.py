"""Score a run on its whole validation set or, with --lengths, on lengths that it never saw."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from attnlab.commands import options
from attnlab.commands.closing import score_table
from attnlab.runs.files import to_json, write_whole
from attnlab.runs.folder import RunFolder
from attnlab.runs.startup import importing
from attnlab.terminal import say, table
lazy from attnlab.analysis.plots import Line, Panel, to_png


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    options.add_overrides(parser)
    parser.add_argument(
        "--lengths", type=options.lengths, metavar="64,256", help="also writes RUN/lengths.png"
    )
    options.add_json(parser)


def main(args: Namespace) -> None:
    RunFolder(args.run).settings()  # a wrong folder is reported without waiting for torch
    with importing():
        from attnlab.runs.evaluate import evaluate, task_at
        from attnlab.runs.load import open_run

    with open_run(args.run, args.overrides, args.trust, args.checkpoint) as run:
        tasks = [task_at(run, length) for length in args.lengths or [run.task.seq_len]]
        scores = {task.seq_len: evaluate(run, task) for task in tasks}
        baselines = {task.seq_len: task.baselines() for task in tasks}
    if not args.lengths:
        [metrics], [baseline] = scores.values(), baselines.values()
        say(to_json({"metrics": metrics}) if args.json else score_table(metrics, baseline))
        return

    names = [
        n for n in ("val/loss", "val/accuracy", "val/on_target") if n in scores[args.lengths[0]]
    ]
    chance = {length: baseline.get("chance", {}) for length, baseline in baselines.items()}
    metric = "val/accuracy" if "val/accuracy" in names else "val/loss"
    if args.json:
        say(to_json({"lengths": scores}))
    else:
        body = [
            [n, *(scores[n].get(name) for name in names), chance[n].get(metric)] for n in scores
        ]
        say(table([["length", *names, f"chance {metric[4:]}"], *body]))
    _plot(scores, chance, run.task.seq_len, plot := args.run / "lengths.png")
    if not args.json:
        say(f"Plot: {plot}")


def _plot(scores: dict[int, Any], chance: dict[int, Any], trained: int, file: Path) -> None:
    panels, lengths = [], list(scores)
    for name in ("val/accuracy", "val/loss"):
        lines = [
            Line(label, lengths, [values[n][name] for n in lengths])
            for label, values in {"model": scores, "chance": chance}.items()
            if name in values[lengths[0]]
        ]
        if lines:
            panels.append(Panel(f"length (trained on {trained})", name, lines, log="x"))
    write_whole(file, to_png(panels))
