"""Continue a text with a run that was trained on data=text. The corpus is not needed."""

from argparse import ArgumentParser, Namespace
from itertools import islice

from attnlab.bounds import Count, Natural, NonNegative
from attnlab.commands import options
from attnlab.errors import UsageError
from attnlab.runs.conform import conform
from attnlab.runs.folder import RunFolder
from attnlab.runs.startup import importing
from attnlab.terminal import say


def configure(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--prompt", required=True, metavar="TEXT", help="the text to continue")
    parser.add_argument("--length", type=int, default=300, help="characters to add (default: 300)")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 is greedy (default: 0.8)")
    parser.add_argument("--top-k", type=int, metavar="K", help="draw from the K likeliest only")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")


def main(args: Namespace) -> None:
    kinds = {"length": Count, "temperature": NonNegative, "top_k": Count | None, "seed": Natural}
    for name, kind in kinds.items():
        conform(getattr(args, name), kind, f"--{name.replace('_', '-')}")
    if not args.prompt:
        raise UsageError("--prompt is empty. Give at least one character to continue from.")
    RunFolder(args.run).settings()
    with importing():
        from attnlab.analysis.sampling import sample_tokens
        from attnlab.runs.load import open_run

    with open_run(args.run, [], args.trust, args.checkpoint) as run:
        ids = run.encode(args.prompt)
        tokens = sample_tokens(
            run.model, ids, run.task.seq_len, args.temperature, args.top_k, args.seed
        )
        say(run.decode(ids) + run.decode(list(islice(tokens, args.length))))
