"""Position encodings: added to the input, applied to q and k, or added to the scores."""

import torch
from torch import Tensor, nn

from attnlab.errors import UsageError


class LearnedPositions(nn.Embedding):
    def forward(self, x: Tensor) -> Tensor:
        self.check_length(x.shape[1])
        return x + self.weight[: x.shape[1]]

    def check_length(self, length: int) -> None:
        if length > (known := self.num_embeddings):
            raise UsageError(
                f"The length {length:,} is beyond the model's {known:,} learned positions. "
                f"Keep it (data.seq_len) to {known:,} or less, or train a backbone whose "
                "model.positions extends: rope, alibi, sinusoidal or none."
            )


class SinusoidalPositions(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        _, length, dim = x.shape
        angles = _angles(length, (dim + 1) // 2, x.device)
        return x + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :dim].to(x.dtype)


def rope(q: Tensor, k: Tensor, fraction: float = 1.0) -> tuple[Tensor, Tensor]:
    """Turn pairs of channels by their position. Only `fraction` of the pairs turn."""
    length, pairs = k.shape[-2], k.shape[-1] // 2
    turning = round(pairs * fraction)
    angles = nn.functional.pad(_angles(length, turning, k.device), (0, pairs - turning))
    turns = torch.complex(angles.cos(), angles.sin())  # (Lk, d/2)

    def turn(x: Tensor) -> Tensor:
        # One complex product is several times faster than the same sum of real ones.
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        planes = torch.view_as_complex(wide.unflatten(-1, (pairs, 2)))
        return torch.view_as_real(planes * turns[-x.shape[-2] :]).flatten(-2).to(x.dtype)

    return turn(q), turn(k)


def alibi(heads: int, queries: Tensor, keys: Tensor) -> Tensor:
    """A penalty (1, H, Lq, Lk) on distance, with slopes in a geometric series down to 1/256."""
    slopes = 2 ** (-8 / heads * torch.arange(1, heads + 1, device=keys.device))
    return -slopes.view(1, -1, 1, 1) * (queries[:, None] - keys).abs()


def _angles(length: int, count: int, device: torch.device) -> Tensor:
    """(length, count): position times frequency, for frequencies from 1 down towards 1e-4."""
    frequencies = 1e-4 ** (torch.arange(count, device=device) / max(count, 1))
    return torch.arange(length, device=device)[:, None] * frequencies
