"""Mistakes in a user's task or kernel that would show late, obscurely, or not at all."""

from unittest.mock import patch

import torch
from torch import Tensor, nn

from attnlab.data.task import UNLABELLED, Batch, Task
from attnlab.errors import UsageError
from attnlab.nn.weights import Call, attention_layers, map_layers

SEE = "See docs/extending.md."


def check_task(task: Task, batch: Batch) -> bool:
    """Check the task by one of its batches. Returns whether it knows its right keys."""
    name = type(task).__name__
    if not isinstance(batch, Batch):
        raise UsageError(f"{name}.sample must return an attnlab.data.Batch. {SEE}")
    ids = {}
    if task.inputs == "tokens":
        ids["inputs"] = batch.inputs, task.sizes()[0]
    if task.objective == "classification":
        ids["labels"] = batch.labels[batch.labels != UNLABELLED], task.sizes()[1]
    for part, (values, size) in ids.items():
        if values.is_floating_point() or ((values < 0) | (values >= size)).any():
            raise UsageError(
                f"The {part} of {name} must be whole numbers from 0 to {size - 1}. "
                f"For another range, change data.vocab_size or define sizes(). {SEE}"
            )
    inputs, wanted = batch.inputs[:2], (len(batch.inputs[:2]), 1, batch.inputs.shape[1])
    right = task.right_keys(inputs, torch.zeros(len(inputs), 1, dtype=torch.long))
    if right is not None and (right.dtype != torch.bool or right.shape != wanted):
        raise UsageError(
            f"{name}.right_keys must return booleans of shape (batch, queries, keys): {wanted} "
            f"here, and not {right.dtype} of shape {tuple(right.shape)}. {SEE}"
        )
    return right is not None


def check_position_bias(model: nn.Module, inputs: Tensor) -> None:
    """A kernel that drops the bias would train with no positions, under the name of ALiBi."""

    def ignores_it(call: Call) -> bool:
        layer, *arguments = call
        if layer.position_bias is None:
            return False
        biased = layer(*arguments)
        with patch.object(layer, "position_bias", None):
            return torch.equal(biased, layer(*arguments))

    biased = inputs.shape[1] > 1 and any(layer.position_bias for layer in attention_layers(model))
    if biased and all(map_layers(ignores_it, model, inputs)):
        raise UsageError(
            "The kernel ignores its `bias` argument, which carries model.positions=alibi. "
            "Add it to the scores, or choose other positions."
        )
