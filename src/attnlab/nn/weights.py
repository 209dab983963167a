"""Read attention weights from the kernel that trains, whatever it computes.

If out = W v, the gradient of out[i, c] with respect to v[:, c] is row i of W. One backward pass
thus reads a different row in each channel, and never builds the whole table.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from attnlab.nn.masks import allowed_keys
from attnlab.nn.multihead import Heads

Call = tuple[Heads, Tensor, Tensor, Tensor, Tensor | None]  # a layer, and its q, k, v and mask


class UnreadableWeightsError(ValueError):
    """The model has no weights that could honestly be drawn."""


def attention_maps(module: nn.Module, *inputs: Any, **kwargs: Any) -> list[Tensor]:
    """The weights (B, H, Lq, Lk) of each attention layer in `module(*inputs)`, with no dropout."""
    return map_layers(read_weights, module, *inputs, **kwargs)


def map_layers(
    read: Callable[[Call], Any], module: nn.Module, *inputs: Any, **kwargs: Any
) -> list[Any]:
    """Run the module once, then apply `read` to each call of an attention layer."""
    calls: list[Call] = []

    def record(layer: Any, args: tuple[Any, ...], named: dict[str, Any]) -> None:
        given = dict(zip(("q", "k", "v", "mask"), args, strict=False)) | named
        calls.append((layer, given["q"], given["k"], given["v"], given.get("mask")))

    with observing(module):
        with ExitStack() as hooks:
            for layer in attention_layers(module):
                hooks.enter_context(layer.register_forward_pre_hook(record, with_kwargs=True))
            module(*inputs, **kwargs)
        if not calls:
            raise UnreadableWeightsError("the model calls no attnlab attention layer")
        return [read(call) for call in calls]


def attention_layers(module: nn.Module) -> list[Heads]:
    return [layer for layer in module.modules() if isinstance(layer, Heads)]


@contextmanager
def observing(module: nn.Module) -> Iterator[None]:
    """Eval mode with no gradients, autocast or compiled code (which would skip new hooks)."""
    modes = [(part, part.training) for part in module.modules()]
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        for device in {p.device.type for p in module.parameters()}:
            stack.enter_context(torch.autocast(device, enabled=False))
        if "torch._dynamo" in sys.modules:  # else nothing is compiled, and importing it is slow
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        module.eval()
        try:
            yield
        finally:
            for part, training in modes:
                part.training = training


def read_weights(call: Call, rows: Tensor | None = None) -> Tensor:
    """The weights (B, H, R, Lk) of the queries `rows` (B, R), or of every query."""
    layer, q, k, v, mask = call
    if rows is None:
        rows = torch.arange(q.shape[2], device=q.device).expand(len(q), -1)
    v = v.clone().requires_grad_()
    with torch.enable_grad():
        out = layer(q.clone(), k.clone(), v, mask)
    if out.requires_grad and out.shape[-1] == v.shape[-1]:
        index = rows[:, None].expand(-1, out.shape[1], -1)  # (B, H, R)
        parts = []
        for part in index.split(out.shape[-1], -1):
            picks = torch.zeros_like(out).scatter_(2, part[:, :, None], 1.0)
            [grad] = torch.autograd.grad(out, v, picks, retain_graph=True, materialize_grads=True)
            parts.append(grad[..., : part.shape[-1]].mT)
        weights = torch.cat(parts, 2)
        wanted = out.detach().take_along_dim(index[..., None], 2)
        error = (weights @ v.detach() - wanted).abs().max()
        # Fused kernels recompute the weights for the backward pass, with an error that grows
        # with the scores, so the bound is loose. It is False for NaN.
        if error <= 0.02 * wanted.abs().max():
            return weights
    name = type(layer.kernel).__name__
    raise UnreadableWeightsError(f"the output of the kernel {name} is not a weighted sum of v")


def visible_keys(call: Call, rows: Tensor) -> Tensor:
    """Which keys (B, H, R, Lk) the queries `rows` (B, R) may attend to."""
    layer, q, k, _, mask = call
    queries, keys = q.shape[2], k.shape[2]
    index = rows[:, None, :, None]
    last = index + keys - queries if layer.causal else torch.full_like(index, keys)
    visible = (torch.arange(keys, device=k.device) <= last).expand(-1, q.shape[1], -1, -1)
    if (allowed := allowed_keys(q, k, mask, causal=False)) is not None:
        visible = visible & allowed.expand(*q.shape[:3], keys).take_along_dim(index, 2)
    return visible
