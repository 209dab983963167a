"""Time attention forward and backward, and measure its peak memory, by backend and length.

Heads, head size, causality, device and precision come from the settings. A kernel of your own
(--config-dir DIR attention=NAME) is timed beside the built-in ones.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from attnlab.bounds import Count
from attnlab.commands import options
from attnlab.errors import UsageError, suggest
from attnlab.runs.conform import conform
from attnlab.runs.files import to_json, write_whole
from attnlab.runs.startup import importing
from attnlab.terminal import say, table
lazy from attnlab.analysis.plots import Line, Panel, to_png

BACKENDS = ("numpy", "hand", "sdpa", "compile")


def configure(parser: ArgumentParser) -> None:
    options.add_overrides(parser)
    options.add_config_dir(parser)
    parser.add_argument(
        "--lengths", type=options.lengths, default="128,512,2048", metavar="128,512,2048"
    )
    parser.add_argument("--batch", type=int, default=4, help="(default: 4)")
    parser.add_argument(
        "--backends",
        default=",".join(BACKENDS),
        metavar=",".join(BACKENDS),
        help="compile takes seconds a length",
    )
    parser.add_argument(
        "--plot", type=Path, default=Path("outputs/bench.png"), help="(default: outputs/bench.png)"
    )
    options.add_json(parser)


def main(args: Namespace) -> None:
    conform(args.batch, Count, "--batch")
    names = args.backends.split(",")
    if unknown := [name for name in names if name not in BACKENDS]:
        raise UsageError(f"There is no backend {unknown[0]}. {suggest(unknown[0], BACKENDS)}")
    with importing():
        from attnlab.runs.compose import Composer

        composer = Composer(args.config_dir)
        settings = composer.settings(composer.compose(args.overrides))
        from attnlab.analysis.memory import gib
        from attnlab.runs.bench import Bench
        from attnlab.runs.kernel_setup import set_up

    with set_up(settings, args.config_dir, as_trained=False) as setup:
        layer, bench = setup.layer, Bench(settings, setup, names)
        title = f"batch {args.batch}, {layer.num_heads} x {layer.head_dim} heads, {setup}"
        if not args.json:
            say(f"Timing {'causal ' * setup.task.causal}attention: {title}")
        rows = [row for length in args.lengths for row in bench.kernels(length, args.batch)]
        single = list(bench.single_head())

    def cells(row: dict[str, Any]) -> list[Any]:
        sizes = (row.get(key) and gib(row[key]) for key in ("peak_bytes", "table_bytes"))
        times = (row.get(key) for key in ("forward_ms", "backward_ms"))
        return [row["length"], row["backend"], *times, *sizes, row.get("skipped", "")]

    header = ["length", "backend", "forward ms", "backward ms", "peak memory", "score table", ""]
    if args.json:
        say(to_json({"setup": title, "kernels": rows, "single_head": single}))
    else:
        say(table([header, *map(cells, rows)]))
        say("\nOne head with its projections, 512 -> 64, batch 1")
        say(table([header, *map(cells, single)]))
    _plot(rows, title, args.plot)
    if not args.json:
        say(f"Plot: {args.plot}")


def _plot(rows: list[dict[str, Any]], title: str, file: Path) -> None:
    time, memory = [], []
    for backend in dict.fromkeys(row["backend"] for row in rows):
        ran = [row for row in rows if row["backend"] == backend and "skipped" not in row]
        lengths = [row["length"] for row in ran]
        time.append(Line(backend, lengths, [row["forward_ms"] + row["backward_ms"] for row in ran]))
        memory.append(
            Line(backend, lengths, [(row["peak_bytes"] or float("nan")) / 2**20 for row in ran])
        )
    tables = {row["length"]: row["table_bytes"] / 2**20 for row in rows}
    memory.append(Line("score table (estimate)", list(tables), list(tables.values())))
    panels = [
        Panel("length", "forward + backward (ms)", time, title, log="xy"),
        Panel("length", "peak memory (MiB)", memory, log="xy"),
    ]
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, to_png(panels))
