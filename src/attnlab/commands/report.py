"""Compare runs over their seeds. Writes report.html and report.csv into the first DIR."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from attnlab.analysis import report
from attnlab.analysis.compare import compare
from attnlab.commands import options
from attnlab.runs.files import to_json, write_whole
from attnlab.runs.results import find_runs, read_result
from attnlab.terminal import say, table


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="runs, sweeps or folders of them"
    )
    parser.add_argument(
        "--metric",
        choices=["val/loss", "val/accuracy", "val/on_target"],
        help="(default: the target's)",
    )
    parser.add_argument(
        "--best-lr", action="store_true", help="each variant at its best optimizer.lr"
    )
    options.add_json(parser)
    parser.add_argument("--csv", action="store_true", help="print CSV instead of a table")


def main(args: Namespace) -> None:
    results = [read_result(folder, args.metric) for folder in find_runs(args.folders)]
    groups = compare(results, args.best_lr)
    unfinished = [result for result in results if result.status != "finished"]
    listed = [{"path": r.path, "status": r.status, "error": r.error} for r in unfinished]
    csv = report.to_csv(groups)
    if args.json:
        plain = [asdict(group) for group, _ in groups]
        say(to_json({"runs": len(results), "groups": plain, "unfinished": listed}))
    elif args.csv:
        say(csv.removeprefix("\ufeff").replace("\r\n", "\n").rstrip())
    else:
        say(table(report.rows(groups)))
        for result in unfinished:
            say(f"{result.status}: {result.path}" + (f": {result.error}" if result.error else ""))
    page = args.folders[0] / "report.html"
    write_whole(page.with_suffix(".csv"), csv)
    write_whole(page, report.to_html(groups, unfinished))
    if not (args.json or args.csv):
        say(f"Page: {page}")
