from torch import Tensor, nn

from attnlab.bounds import BelowOne, Size
from attnlab.models.select import select
from attnlab.nn.blocks import Factory
from attnlab.nn.multihead import MultiHeadAttention
from attnlab.nn.positions import LearnedPositions


class Tiny(nn.Module):
    """The smallest language model: embeddings, one attention layer and no feed-forward."""

    accepts = ("tokens",)

    def __init__(
        self,
        in_size: int,
        out_size: int,
        dim: Size = 128,
        heads: Size = 4,
        max_len: Size = 32,
        dropout: BelowOne = 0.1,
        causal: bool = True,
        attention: Factory = MultiHeadAttention,
    ) -> None:
        super().__init__()
        self.embed = nn.Embedding(in_size, dim)
        self.positions = LearnedPositions(max_len, dim)
        self.attention = attention(dim, heads, causal=causal, dropout=dropout)
        self.norm = nn.LayerNorm(dim)
        self.head = nn.Linear(dim, out_size)

    def forward(self, x: Tensor, at: Tensor | None = None) -> Tensor:
        x = self.positions(self.embed(x))  # (B, L) -> (B, L, dim)
        return self.head(self.norm(select(x + self.attention(x), at)))
