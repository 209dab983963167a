"""The transformer block and its feed-forward half."""

from collections.abc import Callable

from torch import Tensor, nn

from attnlab.nn.multihead import MultiHeadAttention

Factory = Callable[..., nn.Module]


class SquaredReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.relu().square()


class Residual(nn.Module):
    """x + branch(norm(x)), or with `post_norm`, norm(x + branch(x))."""

    def __init__(self, norm: nn.Module, branch: nn.Module, post_norm: bool = False) -> None:
        super().__init__()
        self.norm, self.branch, self.post_norm = norm, branch, post_norm

    def forward(self, x: Tensor, **kwargs: Tensor | None) -> Tensor:
        if self.post_norm:
            return self.norm(x + self.branch(x, **kwargs))
        return x + self.branch(self.norm(x), **kwargs)


class ResidualFFN(Residual):
    def __init__(
        self,
        dim: int,
        mlp_ratio: float = 4,
        *,
        norm: Factory = nn.LayerNorm,
        activation: Factory = nn.GELU,
        bias: bool = True,
        post_norm: bool = False,
    ) -> None:
        hidden = max(1, round(dim * mlp_ratio))
        up, down = nn.Linear(dim, hidden, bias=bias), nn.Linear(hidden, dim, bias=bias)
        super().__init__(norm(dim), nn.Sequential(up, activation(), down), post_norm)


class TransformerBlock(nn.Module):
    """Attention, then a feed-forward unless `mlp_ratio` is 0. (B, L, dim) -> (B, L, dim)."""

    def __init__(
        self,
        dim: int,
        num_heads: int,
        mlp_ratio: float = 4,
        *,
        causal: bool = False,
        dropout: float = 0.0,
        attention: Factory = MultiHeadAttention,
        norm: Factory = nn.LayerNorm,
        activation: Factory = nn.GELU,
        bias: bool = True,
        post_norm: bool = False,
    ) -> None:
        super().__init__()
        layer = attention(dim, num_heads, causal=causal, dropout=dropout, bias=bias)
        self.attention = Residual(norm(dim), layer, post_norm)
        self.ffn: nn.Module = nn.Identity()
        if mlp_ratio:
            self.ffn = ResidualFFN(
                dim, mlp_ratio, norm=norm, activation=activation, bias=bias, post_norm=post_norm
            )

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.ffn(self.attention(x, mask=mask))
