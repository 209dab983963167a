"""Which devices and which precision a run really gets."""

import math
import os
import platform
import subprocess
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import psutil
import torch
from torch import nn
lazy from torch._inductor.cpp_builder import get_cpp_compiler

import attnlab
from attnlab.data import Task
from attnlab.errors import UsageError
from attnlab.runs.build import count_parameters
from attnlab.runs.choices import CONF
from attnlab.runs.schema import Settings

# Parameters. Below this, the casts cost what the products save; on a GPU, each is one more launch.
BF16_PAYS_FROM = {"cpu": 64_000, "cuda": 1_000_000}
PRECISIONS = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}
DTYPES = {"32-true": torch.float32, "16-mixed": torch.float16, "bf16-mixed": torch.bfloat16}


def cores() -> int:
    """The physical cores that this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2**16
    return min(allowed, psutil.cpu_count(logical=False) or 1)


def default_threads(processes: int) -> int:
    """One process's share of the cores, and no more than OMP_NUM_THREADS allows."""
    return max(1, min(torch.get_num_threads(), cores() // processes))


def use_threads(count: int) -> None:
    # Setting the count makes MKL split its work inside torch's parallel loops too, which slows
    # `sdpa` by a third or more. So a count that is right already is left alone.
    if count != torch.get_num_threads():
        torch.set_num_threads(count)


def choose_devices(settings: Settings) -> list[torch.device]:
    """One device for each process on this node."""
    asked, devices = settings["trainer"]["accelerator"], settings["trainer"]["devices"]
    found = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    kinds = [kind for kind, count in found.items() if count and asked in ("auto", "gpu", kind)]
    if not kinds and asked not in ("auto", "cpu"):
        raise UsageError(
            f"trainer.accelerator={asked}: no such GPU found. Use trainer.accelerator=cpu."
        )
    if not kinds:
        if isinstance(devices, list):
            raise UsageError(f"trainer.devices={devices} lists GPUs. On a CPU, give a count.")
        count = 1 if devices in ("auto", -1) else devices
        if count > (most := max(8, 2 * (os.cpu_count() or 1))):
            raise UsageError(f"trainer.devices={count} is too many processes. Use {most} or fewer.")
        return [torch.device("cpu")] * count
    count = found[kinds[0]]
    if not isinstance(devices, list):
        devices = range(count if devices in ("auto", -1) else devices)
    if not devices or max(devices) >= count or len(set(devices)) < len(devices):
        raise UsageError(
            f"trainer.devices={settings['trainer']['devices']}: this machine has {count} GPU(s). "
            "Ask for those that it has, or use trainer.accelerator=cpu."
        )
    return [torch.device(kinds[0], index) for index in devices]


def bf16_pays(model: nn.Module, task: Task, device: torch.device) -> bool:
    """Regression needs more digits than bf16 has."""
    large = count_parameters(model) >= BF16_PAYS_FROM.get(device.type, math.inf)
    return large and task.objective == "classification"


def choose_precision(settings: Settings, device: torch.device, pays: bool = False) -> str:
    """Lightning's name for the precision that will run."""
    asked = str(settings["trainer"]["precision"])
    asked = PRECISIONS.get(asked, asked)
    if asked == "auto":
        return "bf16-mixed" if pays and _has_bf16(device) else "32-true"
    return "bf16-mixed" if asked == "16-mixed" and device.type == "cpu" else asked  # as Lightning


def _has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is about ten times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def check_compiler(device: torch.device) -> None:
    if device.type == "cpu":
        try:
            get_cpp_compiler()
        except RuntimeError:
            raise UsageError(
                "Compiling for a CPU needs a C++ compiler, and none was found. "
                "Install g++ or set CXX, or use attention=sdpa compile=false."
            ) from None


def compile_in_place(module: nn.Module, device: torch.device, variants: int = 8) -> None:
    """In place, so that checkpoints keep their keys. On CUDA, the step is replayed as a graph."""
    torch.compiler.reset()  # else earlier jobs in this process use up the recompilations
    torch._dynamo.config.recompile_limit = variants
    torch._dynamo.config.fail_on_recompile_limit_hit = True  # never fall back in silence
    module.compile(dynamic=False, mode="reduce-overhead" if device.type == "cuda" else None)


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def environment(device: torch.device, precision: str) -> dict[str, Any]:
    versions = {"attnlab": attnlab.__version__, "python": platform.python_version()}
    commit = ""
    if (CONF.parent / ".git").exists():
        with suppress(OSError):
            git = ["git", "-C", str(CONF.parent), "rev-parse", "--verify", "HEAD"]
            commit = subprocess.run(git, capture_output=True, text=True).stdout.strip()
    return {
        "versions": versions
        | {name: version(name) for name in ("torch", "lightning", "hydra-core")},
        "device": describe(device),
        "threads": torch.get_num_threads(),
        "precision": precision,
        "commit": commit,
    }
