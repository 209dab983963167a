from dataclasses import dataclass

from torch import Tensor

from attnlab.bounds import Size
from attnlab.data.random import Random
from attnlab.data.task import Batch, Task, guessing

BLANK, MARKER = 0, 1


@dataclass(kw_only=True)
class Copy(Task):
    """Selective copy: tokens lie among blanks, and the i-th marker is labelled with the i-th."""

    vocab_size: Size = 16
    tokens: Size = 8

    def __post_init__(self) -> None:
        self.need("seq_len", 2 * self.tokens, f"{self.tokens} tokens and their markers must fit")
        self.need("vocab_size", 4, "a blank, a marker and two tokens must fit")

    def sample(self, n: int, rng: Random) -> Batch:
        field = self.seq_len - self.tokens
        tokens = rng.integers(2, self.vocab_size, n, self.tokens)
        places = rng.distinct(0, field, n, self.tokens).sort().values
        x = tokens.new_full((n, self.seq_len), BLANK).scatter_(1, places, tokens)
        x[:, field:] = MARKER
        return Batch(x, tokens, (field + rng.arange(self.tokens)).expand(n, -1))

    def baselines(self) -> dict[str, dict[str, float]]:
        return {"chance": guessing(self.vocab_size - 2)}

    def right_keys(self, inputs: Tensor, queries: Tensor) -> Tensor:
        is_token, is_marker = inputs > MARKER, inputs == MARKER
        wanted = (is_marker.cumsum(1) * is_marker).gather(1, queries)  # 0 for other queries
        return is_token[:, None] & (is_token.cumsum(1)[:, None] == wanted[..., None])
