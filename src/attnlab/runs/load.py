"""Open a stored run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from attnlab.data import Task, Text
from attnlab.data.random import own_random_state
from attnlab.errors import UsageError
from attnlab.nn import attention_maps
from attnlab.runs import build
from attnlab.runs.checkpoints import load_weights
from attnlab.runs.folder import RunFolder
from attnlab.runs.overrides import apply_overrides
from attnlab.runs.schema import Settings
from attnlab.runs.user_code import check_trust, stored_code


@dataclass
class Run:
    path: Path
    config: Settings
    summary: dict[str, Any]
    task: Task
    model: nn.Module

    def attention(self, x: Tensor) -> Tensor:
        """The weights for a batch: (layers, B, heads, queries, keys)."""
        return torch.stack(attention_maps(self.model, x))

    def encode(self, text: str) -> Tensor:
        return self._text().encode(text)

    def decode(self, ids: Tensor | list[int]) -> str:
        return self._text().decode(ids)

    def _text(self) -> Text:
        if not isinstance(self.task, Text):
            raise UsageError(f"{self.path} was not trained on text. Train one with data=text.")
        return self.task


def load_run(path: Path | str, trust: bool = False, checkpoint: str = "last") -> Run:
    """The run's `last`, `best` or `first` weights, on the CPU, in eval mode.

    A run that names code from outside attnlab opens only with `trust`.
    """
    with open_run(path, [], trust, checkpoint) as run:
        return replace(run, config=RunFolder(path).settings())


@contextmanager
def open_run(path: Path | str, overrides: list[str], trust: bool, checkpoint: str) -> Iterator[Run]:
    """Within the block, the user's code can still be imported from the run's copy."""
    folder = RunFolder(path)
    stored = folder.settings()
    # Where a run trained says nothing of where it is opened.
    stored["trainer"] |= {"accelerator": "auto", "devices": 1}
    settings = apply_overrides(stored, overrides, "eval")
    check_trust(folder, settings, trust)
    state = folder.task_state()
    if settings["data"].get("path") != stored["data"].get("path"):
        state = state | {"sha256": None}  # another text was asked for by name
    with stored_code(folder, settings):
        task = build.build_task(settings, state)
        with own_random_state():
            model = build.build_model(settings, task)
        load_weights(model, folder.checkpoint(checkpoint))
        yield Run(folder.path, settings, folder.summary(), task, model.eval())
