"""Work that Lightning repeats on every step to no effect, and that small models would feel.

Its loop and every hook that does something stay as they are. The private names are those of the
Lightning versions that pyproject.toml allows.
"""

from contextlib import nullcontext
from typing import Any

from lightning import Callback, LightningModule
from lightning.pytorch.profilers import PassThroughProfiler

NOTHING = nullcontext()
STEP_HOOKS = (
    *("on_train_batch_start", "on_before_zero_grad", "on_before_backward", "on_after_backward"),
    *("on_before_optimizer_step", "on_train_batch_end"),
)


class NoProfiler(PassThroughProfiler):
    """Lightning's own no-op is a generator, which is slow to enter."""

    def profile(self, action_name: str) -> Any:
        return NOTHING


def trim_steps(trainer: Any, module: Any) -> None:
    trainer.profiler = NoProfiler()

    # Lightning passes over a hook that is None, but does its bookkeeping around an empty one.
    for owner, base in [(module, LightningModule), *((c, Callback) for c in trainer.callbacks)]:
        for hook in STEP_HOOKS:
            if getattr(getattr(owner, hook), "__func__", None) is getattr(base, hook):
                setattr(owner, hook, None)
    if not trainer.gradient_clip_val:
        module.configure_gradient_clipping = None

    # These would inspect the step's signature, and search for data hooks, for each batch anew.
    loop, device = trainer.fit_loop.epoch_loop, trainer.strategy.root_device
    loop._build_kwargs = lambda _, batch, i: {"batch": batch, "index": i}
    trainer.strategy.batch_to_device = lambda batch, **_: batch and batch.to(device)
    module._on_before_batch_transfer = lambda batch, **_: batch

    # The ranks agree on a stop in runs/keeper.py. Lightning's own vote would wait for the GPU.
    loop._broadcast_sigterm_tensor = lambda: None
