from functools import partial

import torch
from torch import Tensor, nn

from attnlab.bounds import Size
from attnlab.nn.blocks import Factory
from attnlab.nn.multihead import MultiHeadAttention
from attnlab.nn.scores import Scale, rescale


class Pool(nn.Module):
    """One learned query attends to a set of items, to classify the set."""

    accepts = ("items",)

    def __init__(
        self,
        in_size: int,
        out_size: int,
        dim: Size = 64,
        heads: Size = 1,
        scale: Scale = "sqrt",
        max_len: Size = 16,
        attention: Factory = MultiHeadAttention,
    ) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(in_size, dim), nn.GELU(), nn.Linear(dim, dim))
        self.query = nn.Parameter(torch.randn(dim))
        sharpen = partial(rescale, scale=scale, trained_len=max_len, causal=False)
        self.attention = attention(dim, heads, transforms=[sharpen])
        self.head = nn.Sequential(nn.Linear(dim, dim), nn.GELU(), nn.Linear(dim, out_size))

    def forward(self, x: Tensor, at: Tensor | None = None) -> Tensor:
        """(B, n, in_size) -> (B, out_size). Items that are all zeros are padding."""
        present = (x != 0).any(-1)[:, None]  # (B, 1, n)
        query = self.query.expand(len(x), 1, -1)
        return self.head(self.attention(query, self.embed(x), mask=present)[:, 0])
