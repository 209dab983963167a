"""Settings of the whole process, which small models are sensitive to. None changes a result."""

import atexit
import ctypes
import gc
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


@cache
def tune_process() -> None:
    """Call this before torch loads."""
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # each rank would repeat DDP's advice
    # Frozen objects (see below) are not torn down at exit, which saves a second. Triton would list
    # its share as leaks, so stderr ends here, after every exit hook that is registered later.
    atexit.register(lambda: os.dup2(os.open(os.devnull, os.O_WRONLY), 2))
    if platform.libc_ver()[0] != "glibc":
        return
    # Keep freed tensors' pages, which every step would otherwise hand back and fault in again.
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 2**25)
    libc.mallopt(M_TRIM_THRESHOLD, 2**28)
    # OpenMP's threads spin for milliseconds while they wait. On an idle machine that gains a
    # fifth; when another program wants a core, it makes a small model ten times slower.
    if "OMP_WAIT_POLICY" not in os.environ and _others_are_running():
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def _others_are_running() -> bool:
    for _ in range(4):  # a task that only wakes for a moment does not count
        if Path("/proc/loadavg").read_text().split()[3].startswith("1/"):  # running/all
            return False
        time.sleep(0.005)
    return True


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many lasting objects, which the garbage collector would walk in vain."""
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > 10_000:  # something was imported
            gc.freeze()
        gc.enable()
