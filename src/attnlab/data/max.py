from dataclasses import dataclass

import torch
from torch import Tensor

from attnlab.bounds import Size
from attnlab.data.random import Random
from attnlab.data.task import Batch, Task


@dataclass(kw_only=True)
class Max(Task):
    """Every position outputs the largest of L uniform numbers."""

    seq_len: Size = 8

    inputs = "numbers"
    objective = "regression"
    causal = False
    solved_at = ("val/loss", 1e-4)

    def sample(self, n: int, rng: Random) -> Batch:
        x = rng.uniform(n, self.seq_len)
        return Batch(x, x.amax(1, keepdim=True).expand_as(x))

    def baselines(self) -> dict[str, dict[str, float]]:
        n = self.seq_len  # the best constant is the maximum's mean, and its loss the variance
        return {"chance": {"val/loss": n / ((n + 1) ** 2 * (n + 2))}}

    def right_keys(self, inputs: Tensor, queries: Tensor) -> Tensor:
        return (inputs == inputs.amax(1, keepdim=True))[:, None].expand(*queries.shape, -1)

    def probe(self) -> Tensor:
        return torch.tensor([0.10, 0.50, 0.20, 0.95, 0.30, 0.05, 0.60, 0.40])[: self.seq_len]
