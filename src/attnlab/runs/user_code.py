"""Code from outside attnlab: finding it, keeping a copy, and running it only when trusted."""

import hashlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from attnlab.errors import UsageError
from attnlab.runs.folder import RunFolder
from attnlab.runs.schema import Settings

# Stored runs name these, so a name here must keep its meaning.
COMPONENTS = frozenset(
    f"attnlab.{package}.{name}"
    for package, names in {
        "nn": "Hand Sdpa MultiHeadAttention",
        "models": "FindMax Tiny Backbone Pool",
        "data": "Max Successor Mqar Induction Copy Retrieval Text",
        "optim": "fused_adamw Muon",
        "callbacks": "AttentionMaps GradNorms Grades",
    }.items()
    for name in names.split()
)


def outside_targets(node: Any) -> list[str]:
    """Every `_target_`, at any depth, that is not one of attnlab's own components."""
    if isinstance(node, list):
        return [name for item in node for name in outside_targets(item)]
    if not isinstance(node, dict):
        return []
    own = [str(node["_target_"])] if "_target_" in node else []
    return [name for name in own if name not in COMPONENTS] + outside_targets([*node.values()])


def check_trust(folder: RunFolder, settings: Settings, trust: bool) -> None:
    if (names := outside_targets(settings)) and not trust:
        raise UsageError(
            f"{folder} names code from outside attnlab ({', '.join(names)}), which opening it "
            "would run. If you trust it, add --trust (in Python, trust=True)."
        )


def trust_flag(settings: Settings) -> list[str]:
    return ["--trust"] if outside_targets(settings) else []


@contextmanager
def searching(settings: Settings, config_dir: Path | None) -> Iterator[dict[str, bytes]]:
    """Let the user's modules be imported. On leaving, the dict holds the source of those used."""
    sources: dict[str, bytes] = {}
    packages = {name.split(".")[0] for name in outside_targets(settings)}
    if not packages:
        yield sources
        return
    own = [config_dir.resolve(), config_dir.resolve().parent] if config_dir else []
    roots = [*own, Path.cwd()]
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    before = set(sys.modules)

    def is_users(name: str, module: ModuleType) -> bool:
        file, top = Path(vars(module).get("__file__") or ""), name.split(".")[0]
        if top == "attnlab" or file.suffix != ".py" or not file.is_absolute():
            return False
        found = top in packages or any(file.is_relative_to(root) for root in roots)
        return found and not any(file.is_relative_to(folder) for folder in installed)

    # Last on the path, so that a user's random.py cannot replace Python's.
    with _on_path([*sys.path, *map(str, roots)]):
        try:
            yield sources
        finally:
            for name in _imported_since(before, is_users):
                file = Path(str(sys.modules.pop(name).__file__))
                end = "/__init__.py" if file.name == "__init__.py" else ".py"
                sources[name.replace(".", "/") + end] = file.read_bytes()
    settings["record"]["sources"] = {name: _hash(code) for name, code in sources.items()}


@contextmanager
def stored_code(folder: RunFolder, settings: Settings) -> Iterator[None]:
    """Import the user's modules from the run's own copy, whatever has become of the originals."""
    sources = settings["record"]["sources"] if outside_targets(settings) else {}
    if not sources:
        yield
        return
    root = folder.path.resolve() / "source"
    for name, digest in sources.items():
        if not (root / name).is_file() or _hash((root / name).read_bytes()) != digest:
            raise UsageError(
                f"{folder.path / 'source' / name} is missing, or has changed since the run began. "
                "Restore it, or train a new run with the new code."
            )
    packages = {name.split("/")[0].removesuffix(".py") for name in sources}

    def unload() -> dict[str, ModuleType]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] in packages}

    originals, before = unload(), set(sys.modules)
    try:
        with _on_path([str(root), *sys.path]):
            yield
            _imported_since(before, lambda name, _: name.split(".")[0] in packages)  # for load_run
    finally:
        unload()
        sys.modules.update(originals)


def _imported_since(before: set[str], is_users: Callable[[str, ModuleType], bool]) -> list[str]:
    """The user's new modules. Their lazy imports are made now, while they can be found."""
    names, seen = [], set(before)
    while new := set(sys.modules) - seen:
        seen |= new
        for name in new:
            if isinstance(module := sys.modules[name], ModuleType) and is_users(name, module):
                names.append(name)
                for attribute in list(vars(module)):
                    with suppress(ImportError):  # an optional library, which may never be needed
                        getattr(module, attribute)
    return sorted(names)


@contextmanager
def _on_path(path: list[str]) -> Iterator[None]:
    saved = sys.path[:], sys.dont_write_bytecode
    sys.path[:], sys.dont_write_bytecode = path, True  # bytecode can outlive a quick edit
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:], sys.dont_write_bytecode = saved


def _hash(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()
