"""Check plain values against type annotations, with errors that name the setting."""

import dataclasses
import math
from collections.abc import Callable, Collection
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from attnlab.bounds import Range, parameters_of
from attnlab.errors import UsageError, suggest

WORDS = {
    int: "a whole number",
    float: "a number",
    str: "text",
    bool: "true or false",
    dict: "a group of settings",
    NoneType: "null",
}


def conform_arguments(
    target: Callable[..., Any], node: Any, where: str, given: Collection[str] = ()
) -> None:
    """Check `node` as the keyword arguments of `target`, less those `given` by the caller.

    Values are converted in place, so that 1e4 is stored as 10000.
    """
    if not isinstance(node, dict):
        raise UsageError(f"{where.rstrip('.')}={node!r} must be a group of settings.")
    parameters = parameters_of(target).values()
    named = {
        p.name: p
        for p in parameters
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and p.name not in given
    }
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    for key, value in node.items():
        if key in named:
            node[key] = conform(value, named[key].annotation, f"{where}{key}")
        elif key not in ("_target_", "_partial_") and (key in given or not takes_any):
            hint = suggest(f"{where}{key}", [where + name for name in named], where)
            raise UsageError(f"Unknown setting {where}{key}. {hint}")
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in node:
            raise UsageError(f"{where}{name} is not set. Give it as {where}{name}=VALUE.")


def conform(value: Any, kind: Any, where: str) -> Any:
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        if isinstance(value, dict) and "_target_" in value:  # nothing would build it
            parts = [f"`{f.name}:`" for f in dataclasses.fields(kind) if f.type is dict]
            cure = f"Indent the YAML under {' or '.join(parts)}" if parts else "Remove it"
            raise UsageError(f"{where}._target_ would be ignored. {cure}.")
        conform_arguments(kind, value, f"{where}.")
        return value
    try:
        return _convert(value, kind)
    except TypeError:
        shown = "null" if value is None else value
        if get_origin(kind) is Literal:
            hint = suggest(value, get_args(kind))
            raise UsageError(f"{where}={shown} is not one of its choices. {hint}") from None
        raise UsageError(f"{where}={shown} is not possible. Give {_describe(kind)}.") from None


def _convert(value: Any, kind: Any) -> Any:
    """The value as `kind`, or TypeError. Kinds that plain settings cannot have are not checked."""
    origin, parts = get_origin(kind), get_args(kind)
    numeric = type(value) in (int, float) and math.isfinite(value)
    if origin is Annotated:
        value = _convert(value, parts[0])
        if not isinstance(bounds := parts[1], Range) or bounds.low <= value <= bounds.high:
            return value
    elif origin in (Union, UnionType):
        for part in parts:
            try:
                return _convert(value, part)
            except TypeError:
                continue
    elif origin is Literal:
        if value in parts:
            return value
    elif origin in (list, tuple):
        if isinstance(value, list):
            kinds = parts if origin is tuple and ... not in parts else parts[:1] * len(value)
            if len(kinds) == len(value):
                return [_convert(*pair) for pair in zip(value, kinds, strict=True)]
    elif kind is float:
        if numeric:
            return float(value)
    elif kind is int:
        if numeric and value == int(value):
            return int(value)
    elif kind not in WORDS or type(value) is kind:
        return value
    raise TypeError


def _describe(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return parts[1].words if isinstance(parts[1], Range) else _describe(parts[0])
    if origin in (Union, UnionType):
        return ", or ".join(map(_describe, parts))
    if origin is Literal:
        return " or ".join(map(str, parts))
    if origin in (list, tuple):
        count = f" of {len(parts)}" if origin is tuple and ... not in parts else ""
        return f"a list{count}, each {_describe(parts[0])}"
    return WORDS.get(kind, str(kind))
