"""The default recipes as a plain PyTorch loop, with no attnlab, no logging and no validation.

python scripts/baselines/plain.py findmax|tiny|backbone STEPS [DEVICE] prints the seconds taken.
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

RATES = {"findmax": 3e-3, "tiny": 1e-3, "backbone": 3e-4}


class Attention(nn.Module):
    def __init__(self, dim: int, heads: int, causal: bool, dropout: float = 0.0) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.future = nn.Buffer(torch.ones(64, 64).triu(1).bool()) if causal else None

    def forward(self, x: Tensor) -> Tensor:
        length = x.shape[1]
        q, k, v = (
            t.unflatten(-1, (self.heads, -1)).transpose(1, 2) for t in self.qkv(x).chunk(3, -1)
        )
        scores = q @ k.mT / q.shape[-1] ** 0.5
        if self.future is not None:
            scores = scores.masked_fill(self.future[:length, :length], -torch.inf)
        return self.out((self.dropout(scores.softmax(-1)) @ v).transpose(1, 2).flatten(2))


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Embed(nn.Module):
    def __init__(self, length: int, dim: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(64, dim), nn.Embedding(length, dim)

    def forward(self, x: Tensor) -> Tensor:
        return self.tokens(x) + self.positions.weight


def make_model(name: str) -> nn.Module:
    if name == "findmax":
        return nn.Sequential(nn.Linear(1, 32), Attention(32, 1, False), nn.Linear(32, 1))
    if name == "tiny":
        layer = Skip(Attention(128, 4, True, 0.1))
        return nn.Sequential(Embed(32, 128), layer, nn.LayerNorm(128), nn.Linear(128, 64))
    blocks = []
    for _ in range(6):
        blocks.append(Skip(nn.LayerNorm(256), Attention(256, 4, True)))
        blocks.append(
            Skip(nn.LayerNorm(256), nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256))
        )
    return nn.Sequential(Embed(64, 256), *blocks, nn.LayerNorm(256), nn.Linear(256, 64))


def make_batch(name: str, device: str = "cpu") -> tuple[Tensor, Tensor]:
    if name == "findmax":
        x = torch.rand(256, 8, 1, device=device)
        return x, x.amax(1, keepdim=True).expand_as(x)
    x = torch.randint(64, (32, 1), device=device) + torch.arange(
        32 if name == "tiny" else 64, device=device
    )
    return x % 64, (x + 1) % 64


def make_loss(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    if name == "findmax":
        return F.mse_loss
    return lambda logits, labels: F.cross_entropy(logits.flatten(0, 1), labels.flatten())


def main(name: str, steps: str, device: str = "cpu") -> None:
    model, measure = make_model(name).to(device), make_loss(name)
    optimizer = torch.optim.AdamW(model.parameters(), RATES[name])
    print(f"Training {name}", flush=True)
    start = time.perf_counter()
    for _ in range(int(steps)):
        x, labels = make_batch(name, device)
        loss = measure(model(x), labels)
        optimizer.zero_grad()
        loss.backward()
        if name != "findmax":
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    loss.item()  # waits for a GPU
    print(f"Finished after {time.perf_counter() - start:.2f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
