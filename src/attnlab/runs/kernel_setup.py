"""The attention that a config chooses, taken out of its model, for `verify` and `bench`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from attnlab.analysis.memory import free_bytes
from attnlab.data import Task
from attnlab.errors import UsageError
from attnlab.nn import MultiHeadAttention
from attnlab.runs import build, hardware
from attnlab.runs.overrides import BACKENDS
from attnlab.runs.preflight import check_parameters
from attnlab.runs.schema import Settings
from attnlab.runs.user_code import searching


@dataclass
class Setup:
    task: Task
    model: nn.Module
    layer: MultiHeadAttention  # the model's first
    device: torch.device
    dtype: torch.dtype
    builtin: bool

    def __str__(self) -> str:
        return f"{hardware.describe(self.device)}, {str(self.dtype).removeprefix('torch.')}"


@contextmanager
def set_up(settings: Settings, config_dir: Path | None, as_trained: bool) -> Iterator[Setup]:
    """`precision=auto` means what training would get if `as_trained`, and otherwise float32."""
    device = hardware.choose_devices(settings)[0]
    hardware.use_threads(settings["threads"] or hardware.default_threads(1))
    with searching(settings, config_dir):
        task = build.build_task(settings)
        check_parameters(settings, task, free_bytes(device))
        model = build.build_model(settings, task)
        layers = [part for part in model.modules() if isinstance(part, MultiHeadAttention)]
        if not layers:
            raise UsageError("The model has no MultiHeadAttention layer. Choose another model=.")
        pays = as_trained and hardware.bf16_pays(model, task, device)
        dtype = hardware.DTYPES[hardware.choose_precision(settings, device, pays)]
        builtin = settings["attention"]["kernel"]["_target_"] in BACKENDS
        yield Setup(task, model, layers[0], device, dtype, builtin)
