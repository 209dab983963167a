"""Estimate the memory of a training step by measuring short inputs, for any model or kernel."""

from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from attnlab.data.task import Batch

LENGTHS = (64, 128, 192)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free, limit = psutil.virtual_memory().available, Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():  # a container's limit
        return min(free, int(text))
    return free


def gib(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"


def table_bytes(length: int, batch: int, heads: int, itemsize: int) -> int:
    """The size of one layer's scores."""
    return length**2 * batch * heads * itemsize


class Footprint:
    """The bytes that one example needs in a training step, as a function of its length.

    Each tensor kept for the backward pass grows at most quadratically, so three lengths fix it.
    """

    def __init__(self, model: nn.Module, example: Batch) -> None:
        length = example.inputs.shape[1]
        lengths = LENGTHS if length > LENGTHS[-1] else (length,)
        sizes = [_saved_bytes(model, example, n) for n in lengths]
        if len({len(each) for each in sizes}) > 1:  # a model that loops over its positions
            sizes = [[sum(each)] for each in sizes]
        self.terms = np.polynomial.polynomial.polyfit(lengths, sizes, len(lengths) - 1)

    def __call__(self, length: int) -> float:
        sizes = np.polynomial.polynomial.polyval(length, self.terms)
        # The largest tensor has a gradient, and both have a temporary twin.
        return float(sizes.sum() + 2.5 * sizes.max())


def _saved_bytes(model: nn.Module, example: Batch, length: int) -> list[int]:
    weights = {p.untyped_storage().data_ptr() for p in model.parameters()}
    saved: dict[int, torch.UntypedStorage] = {}  # held, so that no address is used twice

    def keep(tensor: Tensor) -> None:
        if (storage := tensor.untyped_storage()).data_ptr() not in weights:
            saved[storage.data_ptr()] = storage

    at = None if example.at is None else example.at.clamp(max=length - 1)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)):
        keep(model(example.inputs[:, :length].clone(), at))
    return [storage.nbytes() for storage in saved.values()]
