"""Number types with a range. A setting annotated with one is checked before training starts."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    words: str


Count = Annotated[int, Range(1, 2**31 - 1, "a whole number from 1 to 2,147,483,647")]
Natural = Annotated[int, Range(0, 2**32 - 1, "a whole number from 0 to 4,294,967,295")]
Size = Annotated[int, Range(1, 2**20, "a whole number from 1 to 1,048,576")]
Depth = Annotated[int, Range(1, 1024, "a whole number from 1 to 1,024")]
NonNegative = Annotated[float, Range(0, 1e30, "a number from 0 to 1e30")]
Fraction = Annotated[float, Range(0, 1, "a number from 0 to 1")]
BelowOne = Annotated[float, Range(0, 1 - 1e-12, "a number from 0 up to, but not including, 1")]


def parameters_of(target: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A user's annotation may name what only a type checker imports. That one stays unresolved."""
    return inspect.signature(target, annotation_format=Format.FORWARDREF).parameters
