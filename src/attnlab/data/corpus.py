"""Turn a file or folder into character ids, a block at a time."""

import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer.utils import identify_sig_or_bom
from numpy.typing import NDArray

from attnlab.errors import UsageError

MAX_BYTES = 2**30
BLOCK = 2**20  # characters
NAME_IT = "If it is text in another encoding, name that with data.encoding, such as cp1252."


def read_corpus(path: Path, encoding: str | None) -> tuple[str, NDArray[np.integer]]:
    """The sorted characters, and the text as indices into them in the smallest type that fits."""
    files = _files(path)
    versions = tuple((file.stat().st_size, file.stat().st_ctime_ns) for file in files)
    return _read(path, tuple(files), encoding, versions)


@lru_cache(maxsize=1)  # a run is checked and then trained, and a worker trains many
def _read(
    path: Path, files: tuple[Path, ...], encoding: str | None, versions: object
) -> tuple[str, NDArray[np.integer]]:
    present, length = np.zeros(sys.maxunicode + 1, bool), 0
    for block in _blocks(files, encoding):
        present[block] = True
        length += len(block)
    if not length:
        raise UsageError(f"data.path: {path} is empty. Give a file or folder with text in it.")
    codes = np.flatnonzero(present)
    lookup: NDArray[Any] = np.zeros(len(present), np.min_scalar_type(len(codes) - 1))
    lookup[codes] = np.arange(len(codes))
    ids, end = np.empty(length, lookup.dtype), 0
    for block in _blocks(files, encoding):
        ids[end : end + len(block)] = lookup[block]
        end += len(block)
    return "".join(map(chr, codes)), ids


def _files(path: Path) -> list[Path]:
    if path.is_file():
        files = [path]
    elif path.is_dir():
        shown = (f for f in path.rglob("*") if "/." not in "/" + f.relative_to(path).as_posix())
        files = sorted((f for f in shown if f.is_file()), key=lambda f: f.parts)
    else:
        raise UsageError(f"data.path: no file or folder at {path}. Set data.path to your text.")
    if (size := sum(f.stat().st_size for f in files)) > MAX_BYTES:
        raise UsageError(
            f"data.path: {path} holds {size / 2**30:.2f} GiB, and the limit is 1 GiB. "
            "Give a part of it."
        )
    return files


def _blocks(files: tuple[Path, ...], encoding: str | None) -> Iterator[NDArray[np.uint32]]:
    """Code points, with no byte order marks and with every line ending as \\n."""
    for file in files:
        with file.open("rb") as raw:
            codec = encoding or identify_sig_or_bom(raw.read(4))[0] or "utf-8"
        try:
            with file.open(encoding=codec) as text:
                while block := text.read(BLOCK):
                    if "\0" in block:
                        raise UsageError(f"data.path: {file} is binary, not text. {NAME_IT}")
                    yield np.frombuffer(block.replace("\ufeff", "").encode("utf-32-le"), "<u4")
        except UnicodeError:
            raise UsageError(f"data.path: {file} is not {codec} text. {NAME_IT}") from None
        except LookupError:
            raise UsageError(f"data.encoding={codec} is no text encoding. Try cp1252.") from None
