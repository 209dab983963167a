"""Several processes on one run.

Lightning starts extra ranks by running the whole command line again, which in a sweep repeats the
sweep. Here each rank is given the stored run, in the environment that torchrun would set.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import distributed

from attnlab.errors import UsageError
from attnlab.runs import signals
from attnlab.runs.files import lock
from attnlab.runs.folder import RunFolder
from attnlab.runs.hardware import choose_devices
from attnlab.runs.schema import Settings

GRACE = 10.0  # seconds that other ranks get to end once one has


def is_rank() -> bool:
    """Whether torchrun or `spawn` started this process."""
    return "LOCAL_WORLD_SIZE" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_first() -> bool:
    return not is_rank() or os.environ["RANK"] == "0"


def join(settings: Settings) -> None:
    """Meet the other ranks, if there are any."""
    nodes = settings["trainer"]["num_nodes"]
    if not is_rank():
        if nodes > 1:
            raise UsageError(
                f"trainer.num_nodes={nodes} needs torchrun on each node (docs/guarantees.md). "
                "On one machine, use trainer.num_nodes=1."
            )
        return
    devices = choose_devices(settings)
    local, world = int(os.environ["LOCAL_WORLD_SIZE"]), int(os.environ["WORLD_SIZE"])
    if (len(devices), nodes * local) != (local, world):
        raise UsageError(
            f"torchrun started {world} processes, {local} on this node. "
            f"Say so with trainer.devices={local} trainer.num_nodes={world // local}."
        )
    # Flags travel over gloo even on GPUs, so that agreeing never waits for a device.
    distributed.init_process_group("cpu:gloo,cuda:nccl" if devices[0].type == "cuda" else "gloo")


def on_first(work: Callable[[], Any]) -> Any:
    """Do the work on rank 0 alone. Every rank gets its result, or its refusal."""
    if not is_rank():
        return work()
    try:
        outcome = [work() if is_first() else None]
    except UsageError as error:
        outcome = [error]
    distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
    if isinstance(outcome[0], UsageError):
        raise outcome[0]
    return outcome[0]


def any_rank(*flags: bool) -> list[bool]:
    """For each flag, whether it is raised on any rank."""
    if not distributed.is_initialized():
        return list(flags)
    distributed.all_reduce(votes := torch.tensor(flags, dtype=torch.int32))
    return votes.bool().tolist()


def spawn(folder: RunFolder, count: int, quiet: bool) -> None:
    """Train the run in `count` processes. Signals are passed on, and none is left behind."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "WORLD_SIZE": count,
        "LOCAL_WORLD_SIZE": count,
    }
    command = [sys.executable, "-P", "-m", "attnlab.runs.rank", str(folder), str(os.getpid())]
    lock(folder.path).release(force=True)  # rank 0 writes, so it must be the one to hold this
    processes = []
    for rank in range(count):
        names = shared | {"RANK": rank, "LOCAL_RANK": rank}
        environment = os.environ | {name: str(value) for name, value in names.items()}
        output = subprocess.DEVNULL if quiet or rank else None
        processes.append(subprocess.Popen(command, env=environment, stdout=output))
    ended = None
    while alive := [process for process in processes if process.poll() is None]:
        ended = ended or (time.monotonic() if len(alive) < count else None)
        for process in alive:
            if ended and time.monotonic() - ended > GRACE:
                process.kill()
            elif signals.received:
                process.send_signal(signal.SIGTERM)
        time.sleep(0.05)
    if folder.summary().get("status", "running") == "running":  # rank 0 could not say how it ended
        codes = [process.returncode for process in processes]
        error = None if signals.received else f"The ranks ended with exit codes {codes}."
        folder.update_summary(status="failed" if error else "interrupted", error=error)


def exit_code(summary: dict[str, Any]) -> int:
    """For a rank that prints no summary."""
    return {"finished": 0, "failed": 1}.get(summary["status"], signals.exit_code())
