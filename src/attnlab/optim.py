"""Optimizers and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from attnlab.bounds import BelowOne, Count, Fraction, Natural, NonNegative

NamedParameters = Iterable[tuple[str, Tensor]]


@dataclass(frozen=True)
class Schedule:
    """A warm-up, a plateau, and a decay to `floor` over the last `decay` share of the steps."""

    shape: Literal["constant", "linear", "cosine"] = "constant"
    warmup: Natural = 0
    decay: Fraction = 1.0
    floor: Fraction = 0.0

    def factor(self, step: int, max_steps: int) -> float:
        """A pure function of the step, so resuming and extending need no stored state."""
        left = 1.0
        if self.shape != "constant" and self.decay:
            left = min(1.0, (max_steps - step) / (self.decay * max_steps))
        if self.shape == "cosine":
            left = (1 - math.cos(math.pi * left)) / 2
        return min(1.0, (step + 1) / max(self.warmup, 1)) * (self.floor + (1 - self.floor) * left)


def fused_adamw(
    params: NamedParameters,
    lr: NonNegative = 1e-3,
    betas: tuple[BelowOne, BelowOne] = (0.9, 0.999),
    weight_decay: NonNegative = 0.01,
) -> torch.optim.AdamW:
    optimizer = torch.optim.AdamW(params, lr, betas, weight_decay=weight_decay, fused=True)
    # Else the fp16 loss scale is removed inside the step: too late to clip or to log a true norm.
    optimizer._step_supports_amp_scaling = False
    return optimizer


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for the hidden matrices, and AdamW for every other parameter.

    Parameters under `embed` and `positions` learn at `lr * embed_scale`; those under `head`, and
    all vectors, at `lr * head_scale`. Unlike torch.optim.Muon it computes in float32 on a CPU,
    where bf16 can be ten times slower.
    """

    def __init__(
        self,
        params: NamedParameters,
        lr: NonNegative = 0.02,
        momentum: BelowOne = 0.9,
        weight_decay: NonNegative = 0.0,
        embed_scale: NonNegative = 2.0,
        head_scale: NonNegative = 0.3,
        betas: tuple[BelowOne, BelowOne] = (0.9, 0.95),
        iterations: Count = 4,
    ) -> None:
        roles = defaultdict(list)
        for name, p in params:
            part = name.split(".")[0]
            role = "hidden" if p.ndim == 2 and part != "head" else "head"
            roles["embed" if part in ("embed", "positions") else role].append(p)
        scales = {"hidden": 1.0, "embed": embed_scale, "head": head_scale}
        groups = [
            {"params": roles[role], "role": role, "lr": lr * scale}
            for role, scale in scales.items()
            if roles[role]
        ]
        defaults = {"momentum": momentum, "weight_decay": weight_decay, "betas": tuple(betas)}
        super().__init__(groups, defaults | {"iterations": iterations, "fused": True})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            if params := [p for p in group["params"] if p.grad is not None]:
                update = self._muon if group["role"] == "hidden" else self._adamw
                update(group, params, [p.grad for p in params])
        return loss

    def _slots(self, params: list[Tensor], name: str) -> list[Tensor]:
        for p in params:
            if name not in self.state[p]:
                self.state[p][name] = p.new_zeros(() if name == "step" else p.shape)
        return [self.state[p][name] for p in params]

    def _muon(self, group: dict[str, Any], params: list[Tensor], grads: list[Tensor]) -> None:
        averages = self._slots(params, "momentum")
        torch._foreach_lerp_(averages, grads, 1 - group["momentum"])
        directions = torch._foreach_lerp(grads, averages, group["momentum"])  # Nesterov
        if group["weight_decay"]:
            torch._foreach_mul_(params, 1 - group["lr"] * group["weight_decay"])
        # Matrices of one shape are orthogonalised together, tall ones on their side.
        shapes = defaultdict(list)
        for p, direction in zip(params, directions, strict=True):
            tall = p.shape[0] > p.shape[1]
            shapes[min(p.shape), max(p.shape)].append((p, tall, direction.T if tall else direction))
        for alike in shapes.values():
            updates = orthogonalise(torch.stack([d for *_, d in alike]), group["iterations"])
            for (p, tall, _), update in zip(alike, updates, strict=True):
                size = math.sqrt(max(1, p.shape[0] / p.shape[1]))
                p.add_(update.T if tall else update, alpha=-group["lr"] * size)

    def _adamw(self, group: dict[str, Any], params: list[Tensor], grads: list[Tensor]) -> None:
        first, second, steps = (self._slots(params, n) for n in ("exp_avg", "exp_avg_sq", "step"))
        beta1, beta2 = group["betas"]
        adamw(
            *(params, grads, first, second, [], steps),
            lr=group["lr"],
            beta1=beta1,
            beta2=beta2,
            eps=1e-10,
            weight_decay=0.0,
            fused=True,
            amsgrad=False,
            maximize=False,
        )


def orthogonalise(x: Tensor, iterations: int) -> Tensor:
    """Push the singular values of wide matrices (N, r, c) towards 1, by Newton-Schulz steps."""
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    if x.is_cuda:
        x = x.bfloat16()
    for _ in range(iterations):  # Keller Jordan's quintic, which is steep at 0
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
