from torch import Tensor


def select(x: Tensor, at: Tensor | None) -> Tensor:
    """Keep the positions `at` (B, Q) of x (B, L, dim), so that the head works on no others."""
    return x if at is None else x.gather(1, at[..., None].expand(-1, -1, x.shape[-1]))
