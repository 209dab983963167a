"""Starting is most of a short run's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
