from dataclasses import dataclass

from attnlab.bounds import Size
from attnlab.data.random import Random
from attnlab.data.task import Batch, Task


@dataclass(kw_only=True)
class Successor(Task):
    """Count upwards from a random start. It needs no attention: it only shows that models train."""

    vocab_size: Size = 64

    def __post_init__(self) -> None:
        self.need("vocab_size", 2, "one token leaves nothing to predict")

    def sample(self, n: int, rng: Random) -> Batch:
        x = rng.integers(0, self.vocab_size, n, 1) + rng.arange(self.seq_len)
        return Batch(x % self.vocab_size, (x + 1) % self.vocab_size)
