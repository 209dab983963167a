"""The attention layer: projections on the outside, a swappable kernel on the inside."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from attnlab.bounds import parameters_of
from attnlab.errors import UsageError
from attnlab.nn.kernels import Hand, Sdpa
from attnlab.nn.masks import align_mask

Transform = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # (q, k) -> (q, k)
PositionBias = Callable[[int, Tensor, Tensor], Tensor]  # (heads, queries, keys) -> bias

MAX_TABLE = 2**22  # scores held at once outside training


class Heads(nn.Module):
    """Everything between the projections. Maps, grades and ablation all hook onto this."""

    def __init__(
        self,
        kernel: nn.Module,
        causal: bool = False,
        dropout: float = 0.0,
        transforms: Sequence[Transform] = (),
        position_bias: PositionBias | None = None,
    ) -> None:
        super().__init__()
        self.kernel, self.causal, self.dropout = kernel, causal, dropout
        self.transforms, self.position_bias = transforms, position_bias

    def forward(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
        """q (B, H, Lq, d) and k, v (B, H, Lk, d) -> (B, H, Lq, d)."""
        if mask is not None:
            mask = align_mask(mask, q, k)
        for transform in self.transforms:
            q, k = transform(q, k)
        batch, heads, queries, _ = q.shape
        keys = k.shape[-2]
        rows = max(1, MAX_TABLE // max(1, batch * heads * keys))
        if self.training or not rows < queries <= keys or not self._builds_table():
            return self._attend(q, k, v, mask, first=keys - queries)

        # Long inputs are scored a block of queries at a time, in bounded memory.
        out = v.new_empty(batch, heads, queries, v.shape[-1])
        for start in range(0, queries, rows):
            block, first = slice(start, start + rows), keys - queries + start
            seen = slice(first + rows if self.causal else keys)
            part = None if mask is None else mask.expand(-1, -1, queries, keys)[..., block, seen]
            parts = q[:, :, block], k[:, :, seen], v[:, :, seen], part
            out[:, :, block] = checkpoint(self._attend, *parts, first, use_reentrant=False)
        return out

    def _builds_table(self) -> bool:
        # A user's kernel is never split: nothing says that its rows are independent.
        kind = type(self.kernel)
        return kind is Hand or (kind is Sdpa and self.position_bias is not None)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, first: int) -> Tensor:
        bias = None
        if self.position_bias is not None:
            queries = torch.arange(first, first + q.shape[-2], device=q.device)
            keys = torch.arange(k.shape[-2], device=q.device)
            bias = self.position_bias(q.shape[1], queries, keys).to(q.dtype)
        dropout = self.dropout if self.training else 0.0
        out = self.kernel(q, k, v, mask=mask, causal=self.causal, dropout=dropout, bias=bias)
        if not isinstance(out, Tensor) or out.shape[:-1] != q.shape[:-1]:
            raise UsageError(
                f"The kernel {type(self.kernel).__name__} must return one tensor (B, H, Lq, d): "
                "the output, without the weights."
            )
        return out


class MultiHeadAttention(nn.Module):
    """(B, L, dim) -> (B, L, dim), or (B, L, num_heads * head_dim) with no output projection.

    `kernel` builds this layer's kernel, and is given `num_heads` and `head_dim` if it names them.
    """

    def __init__(
        self,
        dim: int,
        num_heads: int = 1,
        *,
        head_dim: int | None = None,
        bias: bool = True,
        dropout: float = 0.0,
        causal: bool = False,
        out_proj: bool = True,
        kernel: Callable[..., nn.Module] = Sdpa,
        transforms: Sequence[Transform] = (),
        position_bias: PositionBias | None = None,
    ) -> None:
        super().__init__()
        if head_dim is None and dim % num_heads:
            fits = ", ".join(str(n) for n in range(1, min(dim, 64) + 1) if dim % n == 0)
            raise UsageError(
                f"{num_heads} heads (model.heads) do not divide a width of {dim} (model.dim). "
                f"Use one of: {fits}."
            )
        self.num_heads, self.head_dim = num_heads, head_dim or dim // num_heads
        inner = num_heads * self.head_dim
        self.qkv = nn.Linear(dim, 3 * inner, bias=bias)
        self.out = nn.Linear(inner, dim, bias=bias) if out_proj else nn.Identity()
        sizes = {"num_heads": num_heads, "head_dim": self.head_dim}
        named = parameters_of(kernel)
        built = kernel(**{name: size for name, size in sizes.items() if name in named})
        self.heads = Heads(built, causal, dropout, transforms, position_bias)

    def forward(
        self, x: Tensor, context: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """Queries come from x; keys and values from `context` (B, Lk, dim) if given, else x."""
        return self.merge(self.heads(*self.project(x, context), mask))

    def project(self, x: Tensor, context: Tensor | None = None) -> list[Tensor]:
        """q, k and v, each (B, H, L, head_dim)."""
        if context is None:
            parts = self.qkv(x).chunk(3, -1)
        else:
            inner, weight, bias = self.num_heads * self.head_dim, self.qkv.weight, self.qkv.bias
            q_bias, kv_bias = (None, None) if bias is None else (bias[:inner], bias[inner:])
            q = nn.functional.linear(x, weight[:inner], q_bias)
            parts = q, *nn.functional.linear(context, weight[inner:], kv_bias).chunk(2, -1)
        return [p.view(*p.shape[:2], self.num_heads, self.head_dim).transpose(1, 2) for p in parts]

    def merge(self, heads: Tensor) -> Tensor:
        """(B, H, L, head_dim) -> (B, L, dim)."""
        return self.out(heads.transpose(1, 2).flatten(2))
