"""A signal only raises a flag. Training looks at it between steps, where the state is whole."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# SIGUSR2 is how submitit says that a job is being pre-empted.
STOPS = [
    getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2") if hasattr(signal, n)
]

received: list[int] = []
busy = threading.RLock()  # held while a run is open


@contextmanager
def listening() -> Iterator[None]:
    before = listen()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def listen() -> dict[int, Any]:
    """Install the handlers, and return those that they replace."""
    # A hang-up that is ignored, as under nohup, stays so.
    wanted = [n for n in STOPS if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    return {n: signal.signal(n, lambda number, _: received.append(number)) for n in wanted}


def serve(parent: int) -> None:
    """For a worker or a rank: save and end on a signal, and also if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        received.append(signal.SIGTERM)
        busy.acquire(timeout=60)
        os._exit(exit_code())

    listen()
    threading.Thread(target=watch, daemon=True).start()


def exit_code() -> int:
    """The shell's convention for a process ended by a signal."""
    return 128 + (received[0] if received else signal.SIGTERM)
