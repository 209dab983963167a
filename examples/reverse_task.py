"""A task: attnlab train --config-dir examples model=tiny data=reverse"""

from dataclasses import dataclass

from torch import Tensor, arange

from attnlab.data import Batch, Random, Task


@dataclass(kw_only=True)
class Reverse(Task):
    """Each position is labelled with the token at its mirror image."""

    vocab_size: int = 32

    causal = False

    def sample(self, n: int, rng: Random) -> Batch:
        x = rng.integers(0, self.vocab_size, n, self.seq_len)
        return Batch(x, x.flip(1))

    def right_keys(self, inputs: Tensor, queries: Tensor) -> Tensor:
        length = inputs.shape[1]
        return arange(length, device=inputs.device) == length - 1 - queries[..., None]
