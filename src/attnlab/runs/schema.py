"""A run's settings are a plain dict of this shape. conf/ holds the defaults and the meanings.

Nodes with a `_target_` are checked against that target's own signature, when it is built.
"""

from dataclasses import dataclass
from typing import Any, Literal

from attnlab.bounds import Count, Natural, NonNegative
from attnlab.runs.conform import conform_arguments

Settings = dict[str, Any]


@dataclass
class TrainerSchema:
    """The Trainer's arguments that keep every guarantee. attnlab sets the rest."""

    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: Count | list[Natural] | Literal["auto", -1]
    num_nodes: Count
    strategy: Literal["auto", "ddp"]
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed", 32, "32", "bf16", 16, "16"]
    max_steps: Count
    val_check_interval: Count
    log_every_n_steps: Count
    gradient_clip_val: NonNegative | None
    gradient_clip_algorithm: Literal["norm", "value"]
    accumulate_grad_batches: Count
    deterministic: bool | Literal["warn"]
    detect_anomaly: bool
    enable_progress_bar: bool


@dataclass
class AttentionSchema:
    kernel: dict
    layer: dict


@dataclass
class TargetSchema:
    metric: str | None
    value: float | None
    stop: bool


@dataclass
class Schema:
    seed: Natural
    threads: Count | None
    compile: bool
    objective: str
    checkpoint_seconds: NonNegative
    model: dict
    data: dict
    attention: AttentionSchema
    optimizer: dict
    schedule: dict
    target: TargetSchema
    trainer: TrainerSchema
    callbacks: dict
    record: dict  # how the settings came to be: choices, overrides, changes and sources


def check_schema(settings: Settings) -> None:
    conform_arguments(Schema, settings, "")


def flatten(node: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} -> {"a.b": 1}"""
    flat: dict[str, Any] = {}
    for key, value in node.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
