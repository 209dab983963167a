"""The transformer block and its feed-forward half."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from attnlab.nn.multihead import MultiHeadAttention

Factory = Callable[..., nn.Module]


class SquaredReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        positive = x.relu()
        return positive * positive  # its backward pass is cheaper than a power's


def shift_tokens(x: Tensor, reach: int) -> Tensor:
    """Half the channels of x (B, L, dim) stay. The rest come from 1 to `reach` positions back."""
    if not reach:
        return x
    kept, moved = x.split([(x.shape[-1] + 1) // 2, x.shape[-1] // 2], -1)
    parts = ((min(n, x.shape[1]), part) for n, part in enumerate(moved.chunk(reach, -1), 1))
    return torch.cat([kept, *(nn.functional.pad(part, (0, 0, n, -n)) for n, part in parts)], -1)


class Residual(nn.Module):
    """x + branch(norm(x)), or with `post_norm`, norm(x + branch(x))."""

    def __init__(
        self,
        dim: int,
        branch: nn.Module,
        norm: Factory = nn.LayerNorm,
        post_norm: bool = False,
        residual_dropout: float = 0.0,
        token_shift: int = 0,
    ) -> None:
        super().__init__()
        self.norm, self.branch, self.post_norm = norm(dim), branch, post_norm
        self.dropout, self.token_shift = nn.Dropout(residual_dropout), token_shift

    def forward(self, x: Tensor, **kwargs: Tensor | None) -> Tensor:
        inputs = shift_tokens(x if self.post_norm else self.norm(x), self.token_shift)
        x = x + self.dropout(self.branch(inputs, **kwargs))
        return self.norm(x) if self.post_norm else x


class ResidualFFN(Residual):
    """Norm, Linear, activation, Linear, and the residual. `options` are those of `Residual`."""

    def __init__(
        self,
        dim: int,
        mlp_ratio: float = 4,
        *,
        activation: Factory = nn.GELU,
        bias: bool = True,
        **options: Any,
    ) -> None:
        hidden = max(1, round(dim * mlp_ratio))
        up, down = nn.Linear(dim, hidden, bias=bias), nn.Linear(hidden, dim, bias=bias)
        super().__init__(dim, nn.Sequential(up, activation(), down), **options)


class TransformerBlock(nn.Module):
    """Attention, then a feed-forward unless `mlp_ratio` is 0. (B, L, dim) -> (B, L, dim).

    `dropout` is on the attention weights, and `options` are those of `Residual`.
    """

    def __init__(
        self,
        dim: int,
        num_heads: int,
        mlp_ratio: float = 4,
        *,
        causal: bool = False,
        dropout: float = 0.0,
        attention: Factory = MultiHeadAttention,
        activation: Factory = nn.GELU,
        bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__()
        layer = attention(dim, num_heads, causal=causal, dropout=dropout, bias=bias)
        self.attention = Residual(dim, layer, **options)
        self.ffn: nn.Module = nn.Identity()
        if mlp_ratio:
            self.ffn = ResidualFFN(dim, mlp_ratio, activation=activation, bias=bias, **options)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.ffn(self.attention(x, mask=mask))
