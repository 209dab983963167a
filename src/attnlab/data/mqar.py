from dataclasses import dataclass

import torch
from torch import Tensor

from attnlab.bounds import Size
from attnlab.data.random import Random
from attnlab.data.task import Batch, Task, guessing


@dataclass(kw_only=True)
class Mqar(Task):
    """Multi-query associative recall (Arora et al., arXiv 2312.04927).

    Pairs `key value` come first. Each key then shows up once among noise, labelled with its value.
    """

    vocab_size: Size = 256
    pairs: Size = 4

    def __post_init__(self) -> None:
        self.need("seq_len", 4 * self.pairs, f"{self.pairs} pairs and their queries must fit")
        self.need("vocab_size", 2 * self.pairs + 2, f"{self.pairs} pairs need distinct keys")

    def sample(self, n: int, rng: Random) -> Batch:
        half, opening = self.vocab_size // 2, 2 * self.pairs
        keys = rng.distinct(1, half, n, self.pairs)
        values = rng.distinct(half, self.vocab_size, n, self.pairs)

        # The winners of a race with exponential times are a weighted draw without replacement.
        weights = (rng.arange((self.seq_len - opening) // 2) + 1.0) ** -0.99
        gaps = (rng.uniform(n, len(weights)).log() / weights).topk(self.pairs).indices
        # Early winners tend to be short gaps. Unshuffled, a query's place would hint at its pair.
        at = opening + 2 * gaps.gather(1, rng.distinct(0, self.pairs, n, self.pairs))

        x = rng.integers(0, self.vocab_size, n, self.seq_len)
        x[:, 0:opening:2], x[:, 1:opening:2] = keys, values
        return Batch(x.scatter_(1, at, keys), values, at)

    def baselines(self) -> dict[str, dict[str, float]]:
        values = self.vocab_size - self.vocab_size // 2
        return {"chance": guessing(values), "guess": guessing(self.pairs)}

    def right_keys(self, inputs: Tensor, queries: Tensor) -> Tensor:
        keys = torch.arange(inputs.shape[1], device=inputs.device)
        is_value = (keys % 2 == 1) & (keys < 2 * self.pairs)
        follows_query = inputs.roll(1, 1)[:, None] == inputs.gather(1, queries)[..., None]
        return is_value & follows_query & (queries[..., None] >= 2 * self.pairs)
