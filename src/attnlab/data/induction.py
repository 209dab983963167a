from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from attnlab.bounds import Size
from attnlab.data.random import Random
from attnlab.data.task import UNLABELLED, Batch, Task, guessing

SHORTEST = 8


@dataclass(kw_only=True)
class Induction(Task):
    """A run of distinct tokens repeats. Its length varies, so that no fixed offset predicts it."""

    vocab_size: Size = 128

    def __post_init__(self) -> None:
        self.need("seq_len", 2 * SHORTEST, f"a run of {SHORTEST} tokens must fit twice")
        self.need("vocab_size", SHORTEST, f"a run has at least {SHORTEST} distinct tokens")

    @property
    def longest(self) -> int:
        return min(self.seq_len // 2, self.vocab_size)

    def sample(self, n: int, rng: Random) -> Batch:
        run = rng.distinct(0, self.vocab_size, n, self.longest)
        period = rng.integers(SHORTEST, self.longest + 1, n, 1)
        places = rng.arange(self.seq_len + 1)
        x = run.gather(1, places % period)
        return Batch(x[:, :-1], x[:, 1:].masked_fill(places[:-1] < period, UNLABELLED))

    def baselines(self) -> dict[str, dict[str, float]]:
        periods = range(SHORTEST, self.longest + 1)
        guess = fmean([1 / t for t in periods], weights=[self.seq_len - t for t in periods])
        return {"chance": guessing(self.vocab_size), "guess": {"val/accuracy": guess}}

    def right_keys(self, inputs: Tensor, queries: Tensor) -> Tensor:
        keys = torch.arange(inputs.shape[1], device=inputs.device)
        follows_query = inputs.roll(1, 1)[:, None] == inputs.gather(1, queries)[..., None]
        return follows_query & (keys > 0) & (keys <= queries[..., None])
