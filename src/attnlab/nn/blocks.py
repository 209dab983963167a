"""The transformer block and its feed-forward half."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from attnlab.nn.multihead import MultiHeadAttention

Factory = Callable[..., nn.Module]


class SquaredReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        positive = x.relu()
        return positive * positive  # its backward pass is cheaper than a power's


class Residual(nn.Module):
    """x + branch(norm(x)), or with `post_norm`, norm(x + branch(x))."""

    def __init__(
        self,
        dim: int,
        branch: nn.Module,
        norm: Factory = nn.LayerNorm,
        post_norm: bool = False,
        residual_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.norm, self.branch, self.post_norm = norm(dim), branch, post_norm
        self.dropout = nn.Dropout(residual_dropout)

    def forward(self, x: Tensor, **kwargs: Tensor | None) -> Tensor:
        if self.post_norm:
            return self.norm(x + self.dropout(self.branch(x, **kwargs)))
        return x + self.dropout(self.branch(self.norm(x), **kwargs))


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
