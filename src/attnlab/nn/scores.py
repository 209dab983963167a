"""Changes to q and k that set the size of the scores. Kernels always divide by √d after them."""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Scale = Literal["sqrt", "none", "log", "linear", "zero"]


def normalise(q: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """Give every query and key a root mean square of 1."""
    return F.rms_norm(q, q.shape[-1:], eps=1e-6), F.rms_norm(k, k.shape[-1:], eps=1e-6)


def rescale(
    q: Tensor, k: Tensor, scale: Scale, trained_len: int, causal: bool
) -> tuple[Tensor, Tensor]:
    """Scale the scores by other than 1/√d.

    `none` undoes it, and `zero` makes attention uniform. `log` and `linear` sharpen attention
    once a query sees more keys than it did in training.
    """
    if scale in ("none", "zero"):
        return q * (math.sqrt(q.shape[-1]) if scale == "none" else 0.0), k
    queries, keys = q.shape[-2], k.shape[-2]
    if scale == "sqrt" or keys <= trained_len:
        return q, k
    first = keys - queries + 1 if causal else keys
    seen = torch.arange(first, keys + 1, device=q.device)[:, None]  # (Lq, 1) or (1, 1)
    growth = seen / trained_len if scale == "linear" else seen.log() / math.log(max(trained_len, 2))
    return q * growth.clamp(min=1).to(q.dtype), k
