"""Continue a sequence of tokens."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn


@torch.no_grad()
def sample_tokens(
    model: nn.Module, ids: Tensor, context: int, temperature: float, top_k: int | None, seed: int
) -> Iterator[int]:
    """Yields without end. The model sees the latest `context` tokens; temperature 0 is greedy."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        ids = ids[-context:]
        logits = model(ids[None], torch.tensor([[len(ids) - 1]]))[0, 0].double()
        best, tokens = logits.topk(min(top_k or len(logits), len(logits)))
        chances = ((best - best[0]) / max(temperature, 1e-30)).softmax(0)
        token = tokens[torch.multinomial(chances, 1, generator=generator)]
        ids = torch.cat([ids, token])
        yield int(token)
