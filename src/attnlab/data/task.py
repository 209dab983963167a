"""What a task states about itself. The training code knows tasks only through this class."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from attnlab.bounds import Count, Size
from attnlab.data.random import Random, Stream, mix
from attnlab.errors import UsageError

UNLABELLED = -100
VAL_CHUNK = 8192  # inputs in one validation batch
PROBE_LEN = 64  # the longest map whose ticks can be read


class Batch(NamedTuple):
    inputs: Tensor  # (B, L), or (B, L, features) for items
    labels: Tensor  # (B, Q), or (B,) for one label an example
    at: Tensor | None = None  # (B, Q), where the labels are; None means Q = L

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        at = None if self.at is None else change(self.at)
        return type(self)(change(self.inputs), change(self.labels), at)

    def to(self, device: torch.device) -> Self:
        # Only CUDA orders a copy that does not block before the work that follows it.
        return self.map(lambda part: part.to(device, non_blocking=device.type == "cuda"))


@dataclass(kw_only=True)
class Task:
    seq_len: Size = 64
    batch_size: Count = 32
    val_size: Count = 512

    inputs: ClassVar[str] = "tokens"  # or "numbers", or "items"
    objective: ClassVar[str] = "classification"  # or "regression"
    causal: ClassVar[bool] = True
    solved_at: ClassVar[tuple[str, float | None]] = ("val/accuracy", 0.99)
    full_val_len: ClassVar[int] = 256  # longer inputs get fewer validation examples

    def sample(self, n: int, rng: Random) -> Batch:
        """n examples, drawn from `rng` alone."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(n, rng)")

    def sizes(self) -> tuple[int, int]:
        """The vocabulary (or features) of the inputs, and the number of classes (or 1)."""
        size = self.vocab_size if self.inputs == "tokens" else 1  # type: ignore[attr-defined]
        return size, size

    def baselines(self) -> dict[str, dict[str, float]]:
        """The scores of simple strategies, by name. `chance` ignores the input."""
        return {"chance": guessing(self.sizes()[1])} if self.objective == "classification" else {}

    def right_keys(self, inputs: Tensor, queries: Tensor) -> Tensor | None:
        """Where the `queries` (B, R) should attend, as booleans (B, R, L), if that is defined."""
        return None

    def train_batch(self, rng: Random) -> Batch:
        return self.sample(self.batch_size, rng)

    def val_batches(self) -> int:
        return math.ceil(self._val_examples() / self._val_rows())

    def val_batch(self, index: int) -> Batch:
        """The same for every seed, batch size, device and number of ranks."""
        n = min(self._val_rows(), self._val_examples() - index * self._val_rows())
        return self.sample(n, Random(mix(Stream.VAL, step=index)))

    def _val_rows(self) -> int:
        return max(1, VAL_CHUNK // self.seq_len)

    def _val_examples(self) -> int:
        return min(self.val_size, max(4, self.val_size * self.full_val_len // self.seq_len))

    def probe(self) -> Tensor:
        """The one short example (L, ...) on which maps are drawn."""
        try:
            short = replace(self, seq_len=min(self.seq_len, PROBE_LEN))
        except UsageError:  # the task cannot be that short, so show how an example starts
            short = self
        return short.val_batch(0).inputs[0, :PROBE_LEN]

    def show(self, example: Tensor) -> list[str]:
        """A label for each position of one example."""
        if self.inputs == "items":
            return [str(i) for i in range(len(example))]
        return [f"{x:.2f}" if self.inputs == "numbers" else str(x) for x in example.tolist()]

    def parse(self, text: str) -> Tensor:
        """One example, from what a user typed."""
        words = re.findall(r"[^\s,\[\]]+", text)
        if self.inputs == "tokens":
            size = self.sizes()[0]
            if bad := [word for word in words if not word.isdecimal() or int(word) >= size]:
                raise UsageError(f"{bad[0]!r} is not a token id. Give ids from 0 to {size - 1}.")
            return torch.tensor([int(word) for word in words], dtype=torch.long)
        try:
            numbers = torch.tensor([float(word) for word in words])
        except ValueError:
            numbers = torch.tensor([math.nan])
        if not numbers.isfinite().all():
            raise UsageError(f"{text!r} is not a list of numbers. Write it like '0.1 0.9 0.4'.")
        return numbers

    def state(self) -> dict[str, Any]:
        """What a run must store, as JSON, to use its model later."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""

    def need(self, setting: str, least: int, reason: str) -> None:
        """Refuse a setting that is too small for this task."""
        if (value := getattr(self, setting)) < least:
            raise UsageError(f"data.{setting}={value} is too small: {reason}. Use {least} or more.")


def guessing(options: float) -> dict[str, float]:
    return {"val/loss": math.log(options), "val/accuracy": 1 / options}
