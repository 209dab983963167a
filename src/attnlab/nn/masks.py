"""One meaning of masks and causality, for every kernel."""

import torch
from torch import Tensor


def align_mask(mask: Tensor, q: Tensor, k: Tensor) -> Tensor:
    """Check a mask, and give it as many dimensions as the scores (..., Lq, Lk)."""
    if mask.dtype != torch.bool:
        raise TypeError(f"The mask must be boolean (True = may attend), not {mask.dtype}.")
    given, scores = tuple(mask.shape), (*q.shape[:-1], k.shape[-2])
    if mask.ndim == 2:
        mask = mask[(None,) * (q.ndim - 2)]
    elif mask.ndim == 3 and q.ndim == 4:
        mask = mask[:, None]  # three dimensions mean batch, never heads
    elif mask.ndim == 4 and q.ndim == 3:
        mask = mask.squeeze(1)
    if mask.ndim != q.ndim or any(m not in (1, s) for m, s in zip(mask.shape, scores, strict=True)):
        raise ValueError(
            f"A mask of shape {given} does not fit scores of shape {scores}. "
            "Use (Lq, Lk), (B, Lq, Lk) or (B, H, Lq, Lk), with 1 allowed for any size."
        )
    return mask


def allowed_keys(q: Tensor, k: Tensor, mask: Tensor | None, causal: bool) -> Tensor | None:
    """The mask and causality as one boolean tensor, True = may attend. None allows all."""
    if mask is not None:
        mask = align_mask(mask, q, k)
    if not causal:
        return mask
    queries, keys = q.shape[-2], k.shape[-2]
    # With fewer queries than keys, the queries are the last positions.
    past = torch.ones(queries, keys, dtype=torch.bool, device=q.device).tril(keys - queries)
    return past if mask is None else past & mask


def open_dead_rows(allowed: Tensor) -> tuple[Tensor, Tensor]:
    """Let rows with no key attend to all, so that softmax stays finite; the caller zeroes them.

    Returns the opened mask, and which rows (..., Lq, 1) had a key.
    """
    alive = allowed.any(-1, keepdim=True)
    return allowed | ~alive, alive
