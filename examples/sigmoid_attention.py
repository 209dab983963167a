"""A kernel: attnlab train --config-dir examples model=tiny attention=sigmoid"""

import torch
from torch import Tensor, nn

from attnlab.nn import allowed_keys


class SigmoidAttention(nn.Module):
    """Each weight is the sigmoid of its own score, so keys do not compete (arXiv 2409.04431)."""

    def __init__(self, num_heads: int, offset: float = -3.0) -> None:
        super().__init__()
        self.offset = nn.Parameter(torch.full((num_heads, 1, 1), offset))  # learned, by head

    def forward(
        self,
        q: Tensor,  # (B, H, Lq, d)
        k: Tensor,  # (B, H, Lk, d)
        v: Tensor,  # (B, H, Lk, d)
        mask: Tensor | None = None,
        causal: bool = False,
        dropout: float = 0.0,
        bias: Tensor | None = None,
    ) -> Tensor:
        scores = q @ k.mT * q.shape[-1] ** -0.5 + self.offset
        weights = torch.sigmoid(scores if bias is None else scores + bias)
        if (allowed := allowed_keys(q, k, mask, causal)) is not None:
            weights = weights * allowed
        return nn.functional.dropout(weights, dropout) @ v
