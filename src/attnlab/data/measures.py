"""Losses and scores. Each is a mean over the labelled positions of a batch."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from attnlab.data.task import UNLABELLED

Measure = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, -2), labels.flatten(), ignore_index=UNLABELLED)


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.argmax(-1) == labels).sum() / (labels != UNLABELLED).sum()


def squared_error(outputs: Tensor, labels: Tensor) -> Tensor:
    labelled = labels != UNLABELLED
    if labels.is_cpu and labelled.all():  # a GPU would have to be waited for
        return F.mse_loss(outputs, labels)
    wanted = torch.where(labelled, labels, outputs.detach())
    return F.mse_loss(outputs, wanted, reduction="sum") / labelled.sum()


# By objective. Training minimises `loss`; validation reports them all.
MEASURES: dict[str, dict[str, Measure]] = {
    "classification": {"loss": cross_entropy, "accuracy": accuracy},
    "regression": {"loss": squared_error},
}
