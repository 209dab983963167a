"""Random streams that depend on nothing but where they are used."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

BLOCK = 256  # steps whose seeds are made at once; one at a time, they cost 3% of a small step


class Stream(IntEnum):
    TRAIN = 0
    VAL = 1
    INIT = 2
    DROPOUT = 3


def mix(stream: Stream, seed: int = 0, step: int = 0, rank: int = 0) -> int:
    """One seed from four numbers, unrelated to the seeds of their neighbours."""
    return _seeds(stream, seed, step // BLOCK, rank)[step % BLOCK]


@lru_cache(maxsize=8)
def _seeds(*numbers: int) -> list[int]:
    return np.random.SeedSequence(numbers).generate_state(BLOCK, np.uint64).tolist()


def seed_globals(seed: int, device: torch.device) -> None:
    """Seed the generators that a model might draw from. Quick enough for every step."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def own_random_state() -> Iterator[None]:
    """Leave the caller's generators on the CPU as they were."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


class Random:
    """What a task draws from. Every tensor is made on `device`."""

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self.generator = torch.Generator(self.device).manual_seed(seed)

    def uniform(self, *shape: int) -> Tensor:
        """Numbers in [0, 1)."""
        return torch.rand(shape, generator=self.generator, device=self.device)

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """Whole numbers in [low, high)."""
        return torch.randint(low, high, shape, generator=self.generator, device=self.device)

    def distinct(self, low: int, high: int, rows: int, count: int) -> Tensor:
        """(rows, count) whole numbers in [low, high), in random order, with no repeat in a row."""
        return low + self.uniform(rows, high - low).topk(count).indices

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)
