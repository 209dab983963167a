"""Writing that survives a crash, and folders that are never shared."""

import itertools
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from filelock import BaseFileLock, FileLock

from attnlab.errors import UsageError

OURS = ("config.yaml", "summary.json", "sweep.json", "checkpoints", "source", "events.out.*")


def write_whole(path: Path, content: bytes | memoryview | str) -> None:
    """Replace the file all at once: after any crash it is the old one or the new one."""
    partial = path.with_name(f".{path.stem}.partial")  # a rename is atomic within one disk only
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def to_json(value: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def clean(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: clean(item) for key, item in node.items()}
        if isinstance(node, list):
            return [clean(item) for item in node]
        return None if isinstance(node, float) and not math.isfinite(node) else node

    return json.dumps(clean(value), indent=1)


def read_json(path: Path, default: Any) -> Any:
    try:
        value = json.loads(path.read_bytes())
    except FileNotFoundError:
        return default
    except ValueError:
        value = None
    if type(value) is not type(default):
        raise UsageError(f"{path} is damaged. Restore it from a copy.")
    return value


@contextmanager
def claim(path: Path, named: bool, setting: str) -> Iterator[Path]:
    """Make a folder and hold it. If taken, a default name gets a number; a user's is refused."""
    try:
        name = path.name
        for n in itertools.count(2):
            try:
                path.mkdir(parents=True, exist_ok=named)
                break
            except FileExistsError:
                if named or not path.exists():
                    raise
                path = path.with_name(f"{name}-{n}")
        refuse_taken(path, setting)
        with hold(path):
            refuse_taken(path, setting)
            yield path
    except OSError as error:
        raise UsageError(
            f"Cannot write to {path}: {error.strerror}. Set {setting} to a folder that you can."
        ) from None


def refuse_taken(path: Path, setting: str) -> None:
    if found := [file.name for name in OURS for file in path.glob(name)]:
        raise UsageError(
            f"{path} already holds a run ({found[0]}), and is never overwritten. "
            f"Go on with it through `attnlab resume`, or choose another {setting}."
        )


def lock(folder: Path, name: str = ".lock") -> BaseFileLock:
    """The system frees this lock when its process ends, however that happens."""
    return FileLock(folder.resolve() / name, is_singleton=True)


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder. The wait lets a process that is ending finish its save."""
    mine = lock(folder)
    try:
        mine.acquire(timeout=2)
    except TimeoutError:
        raise UsageError(
            f"{folder} is in use: another process is writing to it. Wait for that, or stop it."
        ) from None
    try:
        yield
    finally:
        mine.release()


def is_held(folder: Path) -> bool:
    try:
        with lock(folder).acquire(blocking=False):
            return False
    except OSError as error:  # TimeoutError if held; any other means that nobody can write here
        return isinstance(error, TimeoutError)
