"""The `attnlab` command."""

import argparse
import io
import signal
import sys
from importlib import import_module

from attnlab import __version__
from attnlab.errors import UsageError, suggest
from attnlab.runs.startup import importing, tune_process
from attnlab.terminal import say

COMMANDS = {
    "train": "train a model, or with -m a sweep",
    "resume": "go on with a run, or with the unfinished jobs of a sweep",
    "eval": "score a run, at other lengths too",
    "generate": "continue a text",
    "inspect": "maps, grades and health of each head",
    "report": "compare runs over seeds",
    "verify": "check the maths, on this machine and for this config",
    "bench": "time and memory of attention, by backend and length",
}
USAGE = "\n".join(
    ["usage: attnlab COMMAND ...   (COMMAND --help says more)", ""]
    + [f"  {name:10}{job}" for name, job in COMMANDS.items()]
)


def main(argv: list[str]) -> int:
    """Exit codes: 0 done, 1 failed, 2 bad input, 128 + N stopped by signal N."""
    name = argv[0] if argv else "--help"
    if name in ("-h", "--help", "--version"):
        say(f"attnlab {__version__}" if name == "--version" else USAGE)
        return 0
    try:
        if name not in COMMANDS:
            raise UsageError(f"There is no command {name}. {suggest(name, COMMANDS)}")
        with importing():
            command = import_module(f"attnlab.commands.{name}")
        parser = argparse.ArgumentParser(
            f"attnlab {name}",
            description=command.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.configure(parser)
        return int(command.main(parser.parse_intermixed_args(argv[1:])) or 0)
    except UsageError as error:
        say(f"error: {error}", sys.stderr)
        return 2
    except OSError as error:
        if not error.strerror:
            raise
        say(f"error: {error.filename or name}: {error.strerror}.", sys.stderr)
        return 1


def run(*prefix: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # with nothing to save, Ctrl-C needs no traceback
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    tune_process()
    sys.exit(main([*prefix, *sys.argv[1:]]))
