"""Grade each head of a run, and write RUN/inspect.html with its maps before and after training."""

import copy
from argparse import ArgumentParser, Namespace
from typing import Any

from attnlab.commands import options
from attnlab.errors import UsageError
from attnlab.runs.files import to_json, write_whole
from attnlab.runs.folder import RunFolder
from attnlab.runs.startup import importing
from attnlab.terminal import say, table
lazy from attnlab.analysis.grades import grading_batch
lazy from attnlab.analysis.inspection import examine, page_maps
lazy from attnlab.runs.checkpoints import load_weights
lazy from attnlab.runs.load import Run

MAX_INPUT = 128
COLUMNS = ("on_target", "uniform", "entropy", "previous_token", "score_lost")


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument(
        "--input",
        metavar="TEXT",
        help="numbers, token ids, priority:class items or text, as the task takes",
    )
    options.add_json(parser)


def main(args: Namespace) -> None:
    RunFolder(args.run).settings()
    with importing():
        from attnlab.analysis.pages import render
        from attnlab.nn import UnreadableWeightsError
        from attnlab.runs.load import open_run

    with open_run(args.run, [], args.trust, args.checkpoint) as run:
        try:
            found, maps = _examine(run, args.input)
        except UnreadableWeightsError as error:
            finding = f"There are no maps or grades to show: {error}."
            found, maps = {"heads": [], "findings": [finding]}, None
    columns = [key for key in COLUMNS if any(head[key] is not None for head in found["heads"])]
    rows = [["head", *(key.replace("_", " ") for key in columns)]]
    rows += [
        [head["name"], *(head[key] and round(head[key], 3) + 0 for key in columns)]
        for head in found["heads"]
    ]
    page = args.run / "inspect.html"
    write_whole(
        page, render("inspect.html", name=run.path.resolve().name, rows=rows, maps=maps, **found)
    )
    if args.json:
        say(to_json(found | {"page": str(page)}))
    else:
        say("\n".join([table(rows)] * bool(maps) + found["findings"] + [f"Page: {page}"]))


def _examine(run: Run, text: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    example = run.task.probe() if text is None else run.task.parse(text)
    if not 1 <= len(example) <= MAX_INPUT:
        raise UsageError(f"--input has {len(example)} positions. Give from 1 to {MAX_INPUT}.")
    untrained = copy.deepcopy(run.model)
    load_weights(untrained, RunFolder(run.path).checkpoint("first"))
    maps = page_maps(untrained, run.model, run.task, example)
    try:
        batch, notes = grading_batch(run.task), []
    except UsageError as error:  # a text run that has moved away from its corpus
        batch, notes = None, [f"Measured on the shown input alone. {error}"]
    found = examine(run.model, run.task, example, batch)
    found["findings"] += notes
    return found, maps
