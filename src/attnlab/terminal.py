"""What the terminal shows. Users' text is never markup, and never a control sequence."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO
from unicodedata import category

lazy from rich import progress
lazy from rich.cells import cell_len


def printable(text: str, keep: str = "\n") -> str:
    """The text with control characters, other than those in `keep`, spelled out."""
    return "".join(
        ascii(c)[1:-1] if category(c) in ("Cc", "Cs") and c not in keep else c for c in text
    )


def say(text: str = "", file: TextIO | None = None) -> None:
    with suppress(OSError):  # a closed pipe or terminal must not end a run
        print(printable(text, keep="\n\t"), file=file, flush=True)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def table(rows: Sequence[Sequence[Any]]) -> str:
    """Aligned columns. Nothing is wrapped or cut, so a piped table stays whole."""
    cells = [[printable(c, "") if isinstance(c, str) else number(c) for c in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = (
        [c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)] for row in cells
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def command(program: str, *arguments: object) -> str:
    """A command that works as typed, whether or not the environment is activated."""
    ours = Path(sys.executable).with_name(program)
    if ours.exists() and shutil.which(program) != str(ours):
        program = os.path.relpath(ours) if ours.is_relative_to(Path.cwd()) else str(ours)
    return shlex.join([program, *map(str, arguments)])


class Progress:
    """A bar on a terminal, and a plain line for each tenth of the work when piped."""

    def __init__(self, done: float = 0.0) -> None:
        self.tenths = int(done * 10)
        self.bar = progress.Progress(
            progress.BarColumn(30),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("{task.description}", markup=False),
            auto_refresh=False,
            transient=True,
        )
        self.task = self.bar.add_task("", total=1.0, completed=done)  # type: ignore[arg-type]
        self.live = sys.stdout.isatty()
        if self.live:
            self.bar.start()

    def update(self, done: float, text: str) -> None:
        if self.live:
            with suppress(OSError):
                self.bar.update(self.task, completed=done, description=text, refresh=True)
        elif int(done * 10) > self.tenths:
            self.tenths = int(done * 10)
            say(text)

    def close(self) -> None:
        if self.live:
            with suppress(OSError):
                self.bar.stop()
