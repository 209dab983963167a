"""The formula, by hand."""

import torch
from torch import Tensor
from torch.nn import functional as F

from attnlab.nn.masks import allowed_keys, open_dead_rows

SHORT_ROW = 16  # keys; a CPU cannot vectorise along fewer, so it is given the rows side by side


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    causal: bool = False,
    dropout: float = 0.0,
    bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """softmax(q kᵀ / √d + bias) v, over the last two dimensions.

    Returns the output (..., Lq, dv) and the weights before dropout (..., Lq, Lk).
    The mask is boolean, True = may attend. A row with no key to attend to gives zeros.
    """
    scores = _scores(q, k)  # (..., Lq, Lk)
    if bias is not None:
        scores = scores + bias
    alive = None
    if (allowed := allowed_keys(q, k, mask, causal)) is not None:
        if mask is not None or q.shape[-2] > k.shape[-2]:
            allowed, alive = open_dead_rows(allowed)
        # Adding is cheaper than masked_fill, and has no backward pass to pay for.
        scores = scores + torch.where(allowed, 0.0, -torch.inf).to(scores.dtype)
    weights = _softmax(scores)
    if alive is not None:
        weights = weights * alive
    return _dropout(weights, dropout) @ v, weights


def _scores(q: Tensor, k: Tensor) -> Tensor:
    scale = q.shape[-1] ** -0.5
    if q.is_cpu and q.dtype == torch.float32 and k.shape[-2] < SHORT_ROW:
        return (k @ q.mT).mT * scale  # the same, laid out as _softmax wants it
    return (q * scale) @ k.mT  # scaled first, so that half precision does not overflow


def _softmax(scores: Tensor) -> Tensor:
    """Over the keys. It subtracts each row's maximum, so large scores stay finite."""
    if scores.is_cpu and scores.shape[-1] < SHORT_ROW:
        return scores.mT.softmax(-2).mT
    return scores.softmax(-1)


def _dropout(weights: Tensor, p: float) -> Tensor:
    if not (weights.is_cpu and 0 < p < 1):
        return F.dropout(weights, p)
    # On a CPU, F.dropout draws its mask in double precision, which takes twice as long.
    kept = torch.rand(weights.shape, device="cpu").ge_(p)
    return weights * kept.div_(1 - p).to(weights.dtype)
