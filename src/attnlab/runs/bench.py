"""The cases that `attnlab bench` measures, all on one machine and in one dtype."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import nn

from attnlab.analysis import timing
from attnlab.analysis.memory import free_bytes, gib, table_bytes
from attnlab.errors import UsageError
from attnlab.nn import Hand, MultiHeadAttention, Sdpa
from attnlab.runs import build, hardware
from attnlab.runs.kernel_setup import Setup
from attnlab.runs.schema import Settings

INPUTS_HELD = 12  # tensors the size of q: inputs, outputs, gradients and temporaries
TABLES_HELD = 5  # at the peak of a backward pass that builds the table
MAX_CPU_PRODUCTS = 5e11  # in one forward pass: minutes of repeats


class Bench:
    def __init__(self, settings: Settings, setup: Setup, backends: list[str]) -> None:
        self.setup = setup
        known: dict[str, Any] = {"numpy": None, "hand": Hand, "sdpa": Sdpa, "compile": Sdpa}
        self.makers: dict[str, Any] = {name: known[name] for name in backends}
        if not setup.builtin:
            self.makers[settings["record"]["choices"]["attention"]] = build.build_kernel(settings)

    def kernels(self, length: int, batch: int) -> Iterator[dict[str, Any]]:
        heads, head_dim = self.setup.layer.num_heads, self.setup.layer.head_dim
        causal = self.setup.task.causal

        def case(name: str) -> timing.Case:
            qkv = list(self._random(3, batch, heads, length, head_dim))
            if name == "numpy":
                return timing.numpy_kernel_case(qkv, causal)
            layer = MultiHeadAttention(heads * head_dim, heads, kernel=self.makers[name])
            kernel = self._place(layer.heads.kernel, name)
            return timing.torch_case(kernel, qkv, mask=None, causal=causal, dropout=0.0, bias=None)

        return self._rows(case, length, batch, heads, head_dim)

    def single_head(self) -> Iterator[dict[str, Any]]:
        def case(name: str) -> timing.Case:
            x = self._random(1, 256, 512)
            if name == "numpy":
                return timing.numpy_layer_case(x, 64)
            bare = partial(MultiHeadAttention, head_dim=64, bias=False, out_proj=False)
            return timing.torch_case(self._place(bare(512, kernel=self.makers[name]), name), [x])

        return self._rows(case, 256, 1, 1, 64)

    def _rows(
        self, case: Callable[[str], timing.Case], length: int, batch: int, heads: int, head_dim: int
    ) -> Iterator[dict[str, Any]]:
        table = table_bytes(length, batch, heads, self.setup.dtype.itemsize)
        for name in self.makers:
            row = {"length": length, "backend": name, "table_bytes": table}
            device = torch.device("cpu") if name == "numpy" else self.setup.device
            needed = INPUTS_HELD * table * head_dim / length
            needed += 0 if self.makers[name] is Sdpa else TABLES_HELD * table
            products = 2 * batch * heads * length**2 * head_dim
            if needed > free_bytes(device):
                yield row | {"skipped": f"skipped: needs about {gib(needed)}"}
            elif device.type == "cpu" and products > MAX_CPU_PRODUCTS:
                yield row | {"skipped": "skipped: would take minutes on a CPU"}
            elif name == "numpy" and self.setup.dtype == torch.bfloat16:
                yield row | {"skipped": "skipped: NumPy has no bfloat16"}
            else:
                try:
                    yield row | timing.measure(case(name))
                except UsageError:
                    yield row | {"skipped": "skipped: no C++ compiler"}

    def _random(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, device=self.setup.device, dtype=self.setup.dtype)

    def _place(self, module: nn.Module, name: str) -> nn.Module:
        module.to(self.setup.device, self.setup.dtype)
        if name == "compile":
            hardware.check_compiler(self.setup.device)
            hardware.compile_in_place(module, self.setup.device)
        return module
