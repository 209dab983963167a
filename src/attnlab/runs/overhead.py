"""Work that Lightning repeats on every step to no effect, and that small models would feel.

Its loop and every hook that does something stay as they are. The private names are those of the
Lightning versions that pyproject.toml allows.
"""

from collections.abc import Callable
from contextlib import nullcontext
from types import MethodType
from typing import Any

from lightning import Callback, LightningModule
from lightning.pytorch.loops.optimization.automatic import ClosureResult
from lightning.pytorch.profilers import PassThroughProfiler
from torch.optim import Optimizer

NOTHING = nullcontext()
STEP_HOOKS = (
    *("on_train_batch_start", "on_before_zero_grad", "on_before_backward", "on_after_backward"),
    *("on_before_optimizer_step", "on_train_batch_end"),
)


class NoProfiler(PassThroughProfiler):
    """Lightning's own no-op is a generator, which is slow to enter."""

    def profile(self, action_name: str) -> Any:
        return NOTHING


class WholeLoss(ClosureResult):
    """With no gradients to accumulate, the loss need not be divided by 1."""

    @classmethod
    def from_training_step_output(cls, loss: Any, normalize: int = 1) -> ClosureResult:
        return cls(loss if normalize == 1 else loss / normalize)


def trim_steps(trainer: Any, module: Any) -> None:
    loop, device = trainer.fit_loop.epoch_loop, trainer.strategy.root_device
    trainer.profiler = NoProfiler()
    loop.automatic_optimization.output_result_cls = WholeLoss

    # Lightning passes over a hook that is None, but does its bookkeeping around an empty one.
    for owner, base in [(module, LightningModule), *((c, Callback) for c in trainer.callbacks)]:
        for hook in STEP_HOOKS:
            if getattr(getattr(owner, hook), "__func__", None) is getattr(base, hook):
                setattr(owner, hook, None)
    if not trainer.gradient_clip_val:
        module.configure_gradient_clipping = None

    # These would inspect the step's signature, and search for data hooks, for each batch anew.
    loop._build_kwargs = lambda _, batch, index: {"batch": batch, "index": index}
    trainer.strategy.batch_to_device = lambda batch, **_: batch and batch.to(device)
    module._on_before_batch_transfer = lambda batch, **_: batch

    # An epoch ends where a validation is due, so there is nothing to work out before then.
    is_due, progress = loop._should_check_val_fx, loop.batch_progress
    loop._should_check_val_fx = lambda data: (
        (progress.is_last_batch or trainer.should_stop) and is_due(data)
    )

    # The ranks agree on a stop in runs/keeper.py. Lightning's own vote would wait for the GPU.
    loop._broadcast_sigterm_tensor = lambda: None


def without_step_hooks(make: Callable[..., Optimizer]) -> Callable[..., Optimizer]:
    """torch wraps `step` for its profiler and for hooks, which takes longer than a small update."""

    def make_bare(parameters: Any) -> Optimizer:
        optimizer: Any = make(parameters)
        optimizer.step = MethodType(optimizer.step.__wrapped__, optimizer)
        # No optimizer step is ever captured in a graph. Asking would search for a GPU each time.
        optimizer._accelerator_graph_capture_health_check = lambda: None
        return optimizer

    return make_bare
