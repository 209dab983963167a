"""A causal model must not see the future: its results would be wonderful, and false."""

import copy

import torch
from torch import Tensor, nn

from attnlab.data.random import seed_globals
from attnlab.data.task import Task
from attnlab.errors import UsageError

MAX_LEN = 256
LIMIT = 1e-4  # of the largest output, to allow for rounding


def check_causal(model: nn.Module, task: Task, device: torch.device) -> None:
    leak, cut = measure_leak(model, task, device)
    if leak > LIMIT:
        raise UsageError(
            f"The model sees the future: changing the inputs from position {cut} on moved earlier "
            f"outputs by {leak:.2%}. The task is causal, so this leak would give false scores. "
            "Make the attention obey `causal`; `attnlab verify` tests that."
        )


@torch.no_grad()
def measure_leak(model: nn.Module, task: Task, device: torch.device) -> tuple[float, int]:
    """How far earlier outputs move when later inputs change, and from which position on."""
    inputs = task.val_batch(0).inputs[:1, :MAX_LEN].to(device)
    length = inputs.shape[1]
    other = (inputs + 1) % task.sizes()[0] if task.inputs == "tokens" else inputs + 1

    # Layers that start at zero would hide a leak until training wakes them, so a copy is tested.
    model, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        if parameter.is_floating_point() and not parameter.any():
            parameter.normal_(0, 0.1, generator=generator)
    model.to(device)

    def outputs(x: Tensor) -> Tensor:
        seed_globals(0, device)  # the same dropout each time
        return model(x, None).float()

    leaks = [(0.0, 0)]
    for training in (True, False):
        model.train(training)
        before = outputs(inputs)
        for cut in {1, length // 2 | 1, length - 1} & set(range(1, length)):
            after = outputs(torch.cat([inputs[:, :cut], other[:, cut:]], 1))
            leaks.append((((after - before)[:, :cut].abs().max() / before.abs().max()).item(), cut))
    return max(leaks)
