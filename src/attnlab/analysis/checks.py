"""The checks of `attnlab verify`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from attnlab import reference
from attnlab.analysis.leaks import LIMIT, measure_leak
from attnlab.data.task import Task
from attnlab.errors import UsageError
from attnlab.nn import allowed_keys, attention
from attnlab.nn.positions import alibi

WORDS = [[1, 1, 0, 0.2], [1, 0.9, 0, 0], [0, 0, 1, 0.3], [0, 0, 1, 1]]  # cat, kitten, car, truck
WEIGHTS = [
    [0.37, 0.35, 0.14, 0.15],
    [0.37, 0.35, 0.14, 0.14],
    [0.18, 0.18, 0.30, 0.34],
    [0.16, 0.15, 0.28, 0.40],
]
TOLERANCE = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 5e-2}
BATCH, LENGTH = 2, 12


class Check(NamedTuple):
    name: str
    error: float
    limit: float
    note: str = ""

    @property
    def passed(self) -> bool:
        return self.error <= self.limit  # False for NaN


def attempt(name: str, measure: Callable[[], float], limit: float) -> Check:
    """Code that raises has failed this check, and the others still run."""
    try:
        return Check(name, measure(), limit)
    except UsageError:  # it says in words what is wrong
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        return Check(name, float("nan"), limit, _users_line(error) + cause)


def _users_line(error: Exception) -> str:
    """Where the user's own code last was, if it took part."""
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").split(".")[0] not in ("attnlab", "torch"):
            return f"{Path(frame.f_code.co_filename).name}:{line}: "
    return ""


def model_checks(model: nn.Module, task: Task, device: torch.device) -> Iterator[Check]:
    yield attempt("the whole model runs", lambda: _not_finite([model(task.probe()[None], None)]), 0)
    if task.causal:
        yield attempt(
            "the whole model is causal", lambda: measure_leak(model, task, device)[0], LIMIT
        )


def maths_checks() -> Iterator[Check]:
    words = torch.tensor(WORDS)
    error = (attention(words, words, words)[1] - torch.tensor(WEIGHTS)).abs().max().item()
    yield Check("worked example", error, 0.005, "the formula, to two decimals")
    yield Check("NumPy gradients", numpy_gradient_error(), 1e-5, "the reference, not the kernel")


def numpy_gradient_error(seed: int = 0) -> float:
    """The written-out backward pass against central differences, for every entry."""
    layer, rng = reference.SelfAttention(32, 16, seed), np.random.default_rng(seed)
    x, d_out = rng.normal(size=(10, 32)), rng.normal(size=(10, 16))
    layer.forward(x)
    errors = []
    for array, grad in zip(
        (x, layer.w_q, layer.w_k, layer.w_v), layer.backward(d_out), strict=True
    ):
        numeric = np.zeros_like(array)
        for index in np.ndindex(array.shape):
            kept = array[index]
            for sign in (1, -1):
                array[index] = kept + sign * 1e-6
                numeric[index] += sign * (layer.forward(x)[0] * d_out).sum() / 2e-6
            array[index] = kept
        errors.append(np.abs(numeric - grad).max() / np.abs(grad).max())
    return float(max(errors))


class KernelChecks:
    """Properties that any kernel must have. Errors are relative to the size of the values."""

    def __init__(
        self, kernel: nn.Module, heads: int, head_dim: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.kernel, self.device, self.dtype = kernel.to(device).eval(), device, dtype
        generator = torch.Generator().manual_seed(0)
        self.q, self.k, self.v, self.other, self.d_out = (
            torch.randn(5, BATCH, heads, LENGTH, head_dim, generator=generator)
            .to(dtype)
            .float()
            .to(device)
        )
        self.qkv = self.q, self.k, self.v
        self.mask = (torch.rand(BATCH, 1, LENGTH, LENGTH, generator=generator) < 0.6).to(device)
        self.mask[..., 0] = True  # every row has a key
        self.mask[..., -3:] = False

    def run(self, builtin: bool, options: Collection[str] = ()) -> Iterator[Check]:
        """`options` are those of `bias` and `dropout` that the model needs the kernel to apply."""
        limit = TOLERANCE[self.dtype]
        checks: dict[str, tuple[Callable[[], float], float]] = {
            "mask": (self.masked, limit),
            "causality": (self.causal, limit),
            "causality with fewer queries": (self.fewer_queries, limit),
            "fully masked row": (self.dead_row, 1e-6),
            "large scores stay finite": (self.large_scores, 0),
            "gradients": (self.gradients, max(limit, 1e-2)),
        }
        checks |= {f"applies {name}": (partial(self.ignores, name), 0) for name in options}
        if builtin:
            checks["agrees with NumPy"] = self.agreement, limit
        return (attempt(name, *check) for name, check in checks.items())

    def call(
        self,
        qkv: Sequence[Tensor],
        mask: Tensor | None = None,
        causal: bool = False,
        exact: bool = False,
        **extras: Any,
    ) -> Tensor:
        dtype = torch.float32 if exact else self.dtype
        with torch.autocast(self.device.type, self.dtype, enabled=dtype != torch.float32):
            parts = (x.to(dtype) for x in qkv)
            extras = {"dropout": 0.0, "bias": None} | extras
            return self.kernel(*parts, mask=mask, causal=causal, **extras).float()

    def with_grads(self, qkv: Sequence[Tensor], **options: Any) -> list[Tensor]:
        leaves = [x.clone().requires_grad_() for x in qkv]
        out = self.call(leaves, **options)
        grads = torch.autograd.grad(out, leaves, self.d_out, materialize_grads=True)
        return [out.detach().clone(), *(grad.clone() for grad in grads)]

    def _changed(self, start: int) -> list[Tensor]:
        """q, k and v, with other values from the position `start` on."""
        return [torch.cat([x[:, :, :start], 3 * self.other[:, :, start:]], 2) for x in self.qkv]

    @torch.no_grad()
    def masked(self) -> float:
        """Each query must ignore each key that it may not see, with causality on or off."""
        errors = []
        for causal in (False, True):
            before = self.call(self.qkv, self.mask, causal).clone()
            for key in range(LENGTH):
                here = (torch.arange(LENGTH, device=self.device) == key)[:, None]
                k, v = (torch.where(here, 3 * self.other, x) for x in (self.k, self.v))
                after = self.call([self.q, k, v], self.mask, causal)
                errors.append(_error(torch.where(self.mask[..., key, None], before, after), before))
        return _worst(errors)

    @torch.no_grad()
    def causal(self) -> float:
        errors = []
        for mask in (None, self.mask):
            before = self.call(self.qkv, mask, causal=True).clone()
            for cut in range(1, LENGTH):
                after = self.call(self._changed(cut), mask, causal=True)
                errors.append(_error(after[:, :, :cut], before[:, :, :cut]))
        return _worst(errors)

    @torch.no_grad()
    def fewer_queries(self) -> float:
        whole = self.call(self.qkv, causal=True).clone()
        return _error(self.call([self.q[:, :, -4:], self.k, self.v], causal=True), whole[:, :, -4:])

    @torch.no_grad()
    def ignores(self, name: str) -> float:
        bias = alibi(self.q.shape[1], *[torch.arange(LENGTH, device=self.device)] * 2)
        option: dict[str, Any] = {name: bias.to(self.dtype) if name == "bias" else 0.5}
        self.kernel.train(name == "dropout")
        same = torch.equal(self.call(self.qkv).clone(), self.call(self.qkv, **option))
        self.kernel.eval()
        return float(same)

    def dead_row(self) -> float:
        mask = self.mask.clone()
        mask[:, :, 5] = False
        results = self.with_grads(self.qkv, mask=mask)
        return _not_finite(results) or results[0][:, :, 5].abs().max().item()

    def large_scores(self) -> float:
        """The share of outputs and gradients that are not finite, with scores of about 1e4."""
        return _not_finite(self.with_grads([50 * self.q, 50 * self.k, self.v], mask=self.mask))

    def gradients(self) -> float:
        """The backward pass against central differences in float32, along random directions."""
        errors, generator = [], torch.Generator().manual_seed(1)
        for i, grad in enumerate(self.with_grads(self.qkv, mask=self.mask, causal=True)[1:]):
            claimed, measured = [], []
            for direction in torch.randn(8, *grad.shape, generator=generator).to(self.device):
                ends = [
                    [x + sign * 1e-3 * direction * (j == i) for j, x in enumerate(self.qkv)]
                    for sign in (1, -1)
                ]
                with torch.no_grad():
                    high, low = (
                        self.call(end, self.mask, True, exact=True).clone() for end in ends
                    )
                measured.append(((high - low) * self.d_out).sum() / 2e-3)
                claimed.append((grad * direction).sum())
            errors.append(_error(torch.stack(claimed), torch.stack(measured)))
        return _worst(errors)

    def agreement(self) -> float:
        errors = []
        q, k, v, d_out = (x.cpu().double().numpy() for x in (self.q, self.k, self.v, self.d_out))
        for mask, causal in ((None, False), (None, True), (self.mask, False), (self.mask, True)):
            allowed = allowed_keys(self.q, self.k, mask, causal)
            out, weights = reference.attention(
                q, k, v, None if allowed is None else allowed.cpu().numpy()
            )
            wanted = [out, *reference.attention_backward(q, k, v, weights, d_out)]
            got = self.with_grads(self.qkv, mask=mask, causal=causal)
            errors += [
                _error(a.cpu(), torch.from_numpy(b)) for a, b in zip(got, wanted, strict=True)
            ]
        return _worst(errors)


def _error(got: Tensor, wanted: Tensor) -> float:
    return ((got - wanted).abs().max() / wanted.abs().max().clamp(min=1e-12)).item()


def _worst(errors: list[float]) -> float:
    return float(np.max(errors))  # unlike the built-in max, this keeps a NaN


def _not_finite(tensors: list[Tensor]) -> float:
    return max((~tensor.isfinite()).float().mean().item() for tensor in tensors)
