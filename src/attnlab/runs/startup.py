"""Starting is most of a short run's time."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def set_library_defaults() -> None:
    """These are read once, when torch loads."""
    # By default OpenMP's threads spin for milliseconds while they wait for each other. Once any
    # other program wants a core, that makes small models over ten times slower.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1500")
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # each rank would repeat DDP's advice


@contextmanager
def importing() -> Iterator[None]:
    """Imports make millions of lasting objects, which the garbage collector would walk in vain."""
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > 10_000:  # something was imported
            gc.freeze()
        gc.enable()
