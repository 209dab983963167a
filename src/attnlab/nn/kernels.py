"""Kernels turn q, k and v into the output. A user's kernel has the same forward signature.

q (B, H, Lq, d); k, v (B, H, Lk, d); mask boolean, broadcasts to (B, H, Lq, Lk);
dropout is 0 outside training; bias (1, H, Lq, Lk) is added to the scores.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.nn.attention import attention
from attnlab.nn.masks import allowed_keys, open_dead_rows

FEW_KEYS = 512  # with fewer, the CPU's fused kernel is 2 to 4 times faster in float32


class Hand(nn.Module):
    """The formula as written. It builds the whole score table."""

    def forward(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        mask: Tensor | None = None,
        causal: bool = False,
        dropout: float = 0.0,
        bias: Tensor | None = None,
    ) -> Tensor:
        return attention(q, k, v, mask, causal, dropout, bias)[0]


class Sdpa(nn.Module):
    """torch's fused kernel, with the same meaning as `Hand`."""

    def forward(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        mask: Tensor | None = None,
        causal: bool = False,
        dropout: float = 0.0,
        bias: Tensor | None = None,
    ) -> Tensor:
        if q.is_cpu and dropout:  # no fused kernel has it, so torch too would use the formula
            return attention(q, k, v, mask, causal, dropout, bias)[0]
        if q.is_cpu and q.dtype == torch.bfloat16 and k.shape[-2] < FEW_KEYS:
            with torch.autocast("cpu", enabled=False):
                bias = None if bias is None else bias.float()
                wide = self.forward(q.float(), k.float(), v.float(), mask, causal, dropout, bias)
            return wide.bfloat16()
        # is_causal aligns top-left and excludes a mask, so it serves only the plain square case.
        if causal and mask is None and bias is None and q.shape[-2] == k.shape[-2]:
            return F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=True)
        if (allowed := allowed_keys(q, k, mask, causal)) is None:
            return F.scaled_dot_product_attention(q, k, v, bias, dropout)
        allowed, alive = open_dead_rows(allowed)  # torch's backends differ on such rows
        table = torch.where(allowed, 0.0 if bias is None else bias, -torch.inf).to(q.dtype)
        return F.scaled_dot_product_attention(q, k, v, table, dropout) * alive
