"""Errors that are shown to the user as a short message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """Bad input. The message names the setting, the cause and the cure."""


class RunError(RuntimeError):
    """A run that had begun cannot go on."""


def suggest(word: object, options: Iterable[object], prefix: str = "") -> str:
    """The closest option as a question, or else all of them. `prefix` counts for no likeness."""
    names = [str(option) for option in options]
    short = {name.removeprefix(prefix): name for name in names}
    if close := get_close_matches(str(word).removeprefix(prefix), short, n=1, cutoff=0.65):
        return f"Did you mean {short[close[0]]}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."
