from dataclasses import dataclass

import torch
from torch import Tensor

from attnlab.bounds import Size
from attnlab.data.random import Random
from attnlab.data.task import Batch, Task
from attnlab.errors import UsageError

CLASSES, FEWEST = 10, 5


@dataclass(kw_only=True)
class Retrieval(Task):
    """Max retrieval (Veličković et al., arXiv 2410.01104): the class of the top-priority item.

    Training sets have from 5 to `seq_len` items, and validation sets exactly `seq_len`.
    """

    seq_len: Size = 16

    inputs = "items"
    causal = False
    full_val_len = 4096

    def sample(self, n: int, rng: Random) -> Batch:
        return _batch(rng.uniform(n, self.seq_len), rng.integers(0, CLASSES, n, self.seq_len))

    def train_batch(self, rng: Random) -> Batch:
        n, length = self.batch_size, self.seq_len
        # Smaller sets are padded with zeros, so that every step has one shape.
        present = rng.arange(length) < rng.integers(min(FEWEST, length), length + 1, n, 1)
        classes = rng.integers(0, CLASSES, n, length).masked_fill(~present, -1)
        return _batch(rng.uniform(n, length) * present, classes)

    def sizes(self) -> tuple[int, int]:
        return 1 + CLASSES, CLASSES

    def right_keys(self, inputs: Tensor, queries: Tensor) -> Tensor:
        priorities = inputs[..., 0]
        return (priorities == priorities.amax(1, keepdim=True))[:, None]

    def show(self, example: Tensor) -> list[str]:
        return [f"{item[0]:.2f}:{item[1:].argmax()}" for item in example]

    def parse(self, text: str) -> Tensor:
        numbers = super().parse(text.replace(":", " "))
        if len(numbers) % 2 or not set(numbers[1::2].tolist()) <= set(range(CLASSES)):
            raise UsageError("Write items as priority:class, with classes 0 to 9: '0.2:7 0.9:3'.")
        return _items(numbers[::2], numbers[1::2])


def _items(priorities: Tensor, classes: Tensor) -> Tensor:
    one_hot = classes[..., None] == torch.arange(CLASSES, device=classes.device)
    return torch.cat([priorities[..., None], one_hot], -1)


def _batch(priorities: Tensor, classes: Tensor) -> Batch:
    labels = classes.gather(1, priorities.argmax(1, keepdim=True))[:, 0]
    return Batch(_items(priorities, classes), labels)
