"""A whole layer: attnlab train --config-dir examples model=tiny attention=gated"""

from typing import Any

from torch import Tensor, nn

from attnlab import MultiHeadAttention


class GatedAttention(MultiHeadAttention):
    """Each head's output is scaled by a gate that reads the layer's input (arXiv 2505.06708)."""

    def __init__(self, dim: int, num_heads: int, **options: Any) -> None:
        super().__init__(dim, num_heads, **options)
        self.gate = nn.Linear(dim, num_heads)

    def forward(
        self, x: Tensor, context: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        heads = self.heads(*self.project(x, context), mask)  # (B, H, L, d)
        gates = self.gate(x).sigmoid().mT[..., None]  # (B, H, L, 1)
        return self.merge(heads * gates)
