"""Single-head self-attention in NumPy, forward and backward, for stepping through by hand.

It shares no code with the torch backends, and is the oracle that they are tested against.
"""

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[np.floating]
Mask = NDArray[np.bool_]


def softmax(scores: Array, mask: Mask | None = None) -> Array:
    """Softmax of each row over the keys where `mask` is True. A row with none is all zeros."""
    if mask is not None:
        if mask.dtype != np.bool_:
            raise TypeError(f"The mask must be boolean (True = may attend), not {mask.dtype}.")
        scores = np.where(mask, scores, -np.inf)
    top = scores.max(axis=-1, keepdims=True)
    powers = np.exp(scores - np.where(np.isneginf(top), 0, top))  # at most 1: cannot overflow
    total = powers.sum(axis=-1, keepdims=True)
    return np.asarray(powers / np.where(total == 0, 1, total))


def attention(q: Array, k: Array, v: Array, mask: Mask | None = None) -> tuple[Array, Array]:
    """The output (..., Lq, dv) and the weights (..., Lq, Lk)."""
    weights = softmax(q @ k.mT * q.shape[-1] ** -0.5, mask)
    return weights @ v, weights


def attention_backward(
    q: Array, k: Array, v: Array, weights: Array, d_out: Array
) -> tuple[Array, Array, Array]:
    """The gradients of q, k and v, given the gradient of the output."""
    d_weights = d_out @ v.mT
    # Raising one score takes weight from every key in its row, hence the subtracted mean.
    d_scores = weights * (d_weights - (weights * d_weights).sum(axis=-1, keepdims=True))
    d_scores = d_scores * q.shape[-1] ** -0.5
    return d_scores @ k, d_scores.mT @ q, weights.mT @ d_out


class SelfAttention:
    """Three Xavier-normal matrices (d_model, d_k), with no bias."""

    def __init__(
        self, d_model: int, d_k: int, seed: int = 0, dtype: DTypeLike = np.float64
    ) -> None:
        spread = (2 / (d_model + d_k)) ** 0.5
        matrices = np.random.default_rng(seed).normal(0, spread, (3, d_model, d_k))
        self.w_q, self.w_k, self.w_v = matrices.astype(dtype)

    def forward(self, x: Array, mask: Mask | None = None) -> tuple[Array, Array]:
        """The output (L, d_k) and the weights (L, L) for x (L, d_model), in the dtype of x."""
        self.x = x
        self.matrices = [w.astype(x.dtype, copy=False) for w in (self.w_q, self.w_k, self.w_v)]
        self.q, self.k, self.v = (x @ w for w in self.matrices)
        out, self.weights = attention(self.q, self.k, self.v, mask)
        return out, self.weights

    def backward(self, d_out: Array) -> tuple[Array, Array, Array, Array]:
        """The gradients of x, w_q, w_k and w_v for the latest forward pass."""
        d_q, d_k, d_v = attention_backward(self.q, self.k, self.v, self.weights, d_out)
        w_q, w_k, w_v = self.matrices
        d_x = d_q @ w_q.T + d_k @ w_k.T + d_v @ w_v.T
        return d_x, self.x.T @ d_q, self.x.T @ d_k, self.x.T @ d_v
