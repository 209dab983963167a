"""Checkpoints hold tensors and plain values only, and are written whole or not at all."""

import io
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from attnlab.errors import UsageError
from attnlab.runs.files import write_whole


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()  # torch would hide the cause of a failed write
    torch.save(checkpoint, buffer)
    path.parent.mkdir(exist_ok=True)
    write_whole(path, buffer.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    cure = "Restore it from a copy, or train the run again."
    if not path.is_file():
        raise UsageError(f"The checkpoint {path} is missing. {cure}")
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception:  # the unpickler raises many kinds
        checkpoint = None
    if not isinstance(checkpoint, dict) or "state_dict" not in checkpoint:
        raise UsageError(
            f"The checkpoint {path} is truncated, damaged, or holds more than tensors. {cure}"
        )
    return checkpoint


def load_weights(model: nn.Module, path: Path) -> dict[str, Any]:
    """Fill the model from a checkpoint, which is returned."""
    checkpoint = read_checkpoint(path)
    weights = {key.removeprefix("model."): w for key, w in checkpoint["state_dict"].items()}
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise UsageError(
            f"The weights in {path} do not fit the model in config.yaml. Undo any edit to that."
        ) from None
    return checkpoint
