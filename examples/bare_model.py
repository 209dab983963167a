"""A model: attnlab train --config-dir examples model=bare data=max"""

from collections.abc import Callable

from torch import Tensor, nn

from attnlab.models import select


class Bare(nn.Module):
    """Numbers go through a nonlinear embedding and one attention layer."""

    accepts = ("numbers",)

    def __init__(self, attention: Callable[..., nn.Module], causal: bool, dim: int = 16) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(1, dim), nn.GELU())
        self.attention = attention(dim, 1, causal=causal)
        self.head = nn.Linear(dim, 1)

    def forward(self, x: Tensor, at: Tensor | None = None) -> Tensor:
        return self.head(select(self.attention(self.embed(x[..., None])), at))[..., 0]
