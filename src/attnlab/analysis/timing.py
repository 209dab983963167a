"""The time and peak memory of one attention call, for `attnlab bench`."""

import os
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from attnlab import reference

SECONDS = 0.25  # of timed repeats for each case


@dataclass
class Case:
    forward: Callable[[], Any]
    backward: Callable[[Any], Any]
    device: torch.device | None  # None for NumPy


def torch_case(module: nn.Module, inputs: list[Tensor], **options: Any) -> Case:
    leaves = [x.detach().requires_grad_() for x in inputs]
    wanted = [*leaves, *(p for p in module.parameters() if p.requires_grad)]
    return Case(
        lambda: module(*leaves, **options),
        lambda out: torch.autograd.grad(out, wanted, torch.ones_like(out), allow_unused=True),
        inputs[0].device,
    )


def numpy_kernel_case(inputs: list[Tensor], causal: bool) -> Case:
    q, k, v = (x.cpu().numpy() for x in inputs)
    return Case(
        lambda: reference.attention(q, k, v, np.tri(q.shape[-2], dtype=bool) if causal else None),
        lambda out: reference.attention_backward(q, k, v, out[1], np.ones_like(out[0])),
        None,
    )


def numpy_layer_case(x: Tensor, head_dim: int) -> Case:
    array = x[0].cpu().numpy()
    layer = reference.SelfAttention(array.shape[-1], head_dim, dtype=array.dtype)
    return Case(
        lambda: layer.forward(array)[0], lambda out: layer.backward(np.ones_like(out)), None
    )


def measure(case: Case) -> dict[str, float | None]:
    """Median milliseconds after a warm-up, and the most bytes held beyond the inputs."""

    def now() -> float:
        if case.device is not None and case.device.type != "cpu":
            torch.accelerator.synchronize(case.device)
        return time.perf_counter()

    def once() -> tuple[float, float]:
        start, out, middle = now(), case.forward(), now()
        case.backward(out)
        return middle - start, now() - middle

    once()
    times = [once()]
    while len(times) < 3 or (sum(map(sum, times)) < SECONDS and len(times) < 200):
        times.append(once())
    forward, backward = (1000 * median(part) for part in zip(*times, strict=True))
    return {"forward_ms": forward, "backward_ms": backward, "peak_bytes": _peak(once, case.device)}


def _peak(work: Callable[[], Any], device: torch.device | None) -> float | None:
    if device is None:
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    if device.type != "cpu":
        return None  # Apple's GPUs report no peak
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler announces itself
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = (e for e in profile.kineto_results.events() if e.name() == "[memory]")
    return max(
        accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())), default=0
    )
