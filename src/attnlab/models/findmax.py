from torch import Tensor, nn

from attnlab.bounds import Size
from attnlab.models.select import select
from attnlab.nn.blocks import Factory
from attnlab.nn.multihead import MultiHeadAttention


class FindMax(nn.Module):
    """One attention layer between two Linears. With no residual, attention must do the work."""

    accepts = ("numbers",)

    def __init__(
        self,
        dim: Size = 32,
        heads: Size = 1,
        causal: bool = False,
        attention: Factory = MultiHeadAttention,
    ) -> None:
        super().__init__()
        self.embed = nn.Linear(1, dim)
        self.attention = attention(dim, heads, causal=causal)
        self.head = nn.Linear(dim, 1)

    def forward(self, x: Tensor, at: Tensor | None = None) -> Tensor:
        x = self.attention(self.embed(x[..., None]))  # (B, L) -> (B, L, dim)
        return self.head(select(x, at)).squeeze(-1)
