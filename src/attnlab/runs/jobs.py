"""What a sweep's worker does with one job. Kept light, since workers import it as they start."""

import itertools
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from attnlab.errors import UsageError
from attnlab.runs import signals
from attnlab.runs.files import lock
from attnlab.runs.folder import RunFolder
from attnlab.runs.startup import importing, tune_process


def run_job(sweep: Path, names: list[str], gpus: int, config: Any) -> None:
    """Hydra's task function. The job's folder records how it ended, so nothing is raised."""
    folder = RunFolder(sweep / names[config.job])
    if signals.received or folder.status() == "finished":
        return
    with signals.listening(), ExitStack() as stack:
        tune_process()  # a worker does not inherit the allocator's settings
        with importing():
            from attnlab.runs.fit import train
        if signals.received:
            return
        gpu = _seat(sweep, stack) % gpus if gpus else None
        try:
            status = train(folder, quiet=True, gpu=gpu)["status"]
        except UsageError:  # another process has this job, and the sweep's table will say so
            return
    if status == "interrupted" and (number := getattr(signal, "SIGUSR2", None)) in signals.received:
        signal.raise_signal(number)  # saved, so submitit may now queue the job again


def _seat(sweep: Path, stack: ExitStack) -> int:
    """The lowest number that no running job holds."""
    for number in itertools.count():
        try:
            stack.enter_context(lock(sweep, f".seat{number}").acquire(blocking=False))
            break
        except TimeoutError:
            continue
    return number
