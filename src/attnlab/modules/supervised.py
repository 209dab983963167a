from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer
from torchmetrics import MeanMetric

from attnlab.data.measures import MEASURES
from attnlab.data.random import Stream, mix, seed_globals
from attnlab.data.task import UNLABELLED, Batch
from attnlab.errors import RunError
from attnlab.nn.weights import observing
from attnlab.optim import Schedule, fused_adamw


class Supervised(LightningModule):
    """Trains the model that it is given on an objective: `classification` or `regression`."""

    def __init__(
        self,
        model: nn.Module,
        objective: str,
        optimizer: Callable[..., Optimizer] = fused_adamw,
        schedule: Schedule | None = None,
        seed: int = 0,
        validate_in_fp32: bool = False,
    ) -> None:
        super().__init__()
        self.model, self.measures = model, MEASURES[objective]
        self.make_optimizer, self.schedule = optimizer, schedule or Schedule()
        self.seed, self.validate_in_fp32 = seed, validate_in_fp32
        self.means = nn.ModuleList(MeanMetric(nan_strategy="disable") for _ in self.measures)
        self.unchecked: list[Tensor] = []  # losses that are still on the device
        self.latest_loss = float("nan")

    def training_step(self, batch: Batch, index: int) -> Tensor:
        # Dropout depends on the step alone, so there is no random state to save or to disturb.
        parts = self.trainer.accumulate_grad_batches
        index = self.global_step * parts + index % parts
        seed_globals(mix(Stream.DROPOUT, self.seed, index, self.global_rank), self.device)
        loss = self.measures["loss"](self.model(batch.inputs, batch.at), batch.labels)
        self.unchecked.append(loss.detach())
        return loss

    def optimizer_step(
        self, epoch: int, index: int, optimizer: Any, closure: Callable[[], Any] | None = None
    ) -> None:
        factor = self.schedule.factor(self.global_step, self.trainer.max_steps)
        for group, options in zip(optimizer.param_groups, self.options, strict=True):
            group["lr"] = options["lr"] * factor
        logged, step = self.logs_this_step(), self.global_step + 1
        optimizer.step(closure=closure)
        if logged:
            self.check_losses(step)
            if self.logger:
                rate = optimizer.param_groups[0]["lr"]
                self.logger.log_metrics({"train/loss": self.latest_loss, "train/lr": rate}, step)

    def optimizer_zero_grad(self, epoch: int, index: int, optimizer: Optimizer) -> None:
        for group in optimizer.param_groups:  # the wrappers of zero_grad cost five times this loop
            for parameter in group["params"]:
                parameter.grad = None

    def logs_this_step(self) -> bool:
        """Whether the step under way is logged. Other steps never wait for the device."""
        step, every = self.global_step + 1, self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        return step % every == 0 or step in (1, self.trainer.max_steps)

    def check_losses(self, step: int) -> None:
        """Fetch the losses up to `step`, averaged over ranks, and fail if one is not finite."""
        if not self.unchecked:
            return
        losses = torch.stack(self.unchecked).view(-1, self.trainer.accumulate_grad_batches).mean(1)
        losses = self.trainer.strategy.reduce(losses).cpu()
        self.unchecked, self.latest_loss = [], losses[-1].item()
        if len(bad := (~losses.isfinite()).nonzero()):
            raise diverged(step - len(losses) + 1 + int(bad[0]), "the loss is")

    def validation_step(self, batch: Batch | tuple[()], index: int) -> None:
        if not batch or not (labelled := (batch.labels != UNLABELLED).sum()):
            return
        index = index * self.trainer.world_size + self.global_rank
        seed_globals(mix(Stream.VAL, step=index, rank=1), self.device)  # for random kernels
        # Validation has shapes of its own, which are not worth compiling.
        precision = observing(self.model) if self.validate_in_fp32 else nullcontext()
        with torch.compiler.set_stance("force_eager"), precision:
            outputs = self.model(batch.inputs, batch.at).float()
        for mean, measure in zip(self.means, self.measures.values(), strict=True):
            mean.update(measure(outputs, batch.labels), labelled)  # type: ignore[operator]

    def on_validation_epoch_end(self) -> None:
        for name, mean in zip(self.measures, self.means, strict=True):
            self.log(f"val/{name}", mean.compute(), logger=False)  # type: ignore[operator]
            mean.reset()  # type: ignore[operator]

    def configure_optimizers(self) -> Optimizer:
        optimizer = self.make_optimizer(self.model.named_parameters())
        self.options = [group.copy() for group in optimizer.param_groups]
        return optimizer

    def on_train_start(self) -> None:
        # A checkpoint brings its own rates and decays; those asked for now must win.
        for group, options in zip(
            self.trainer.optimizers[0].param_groups, self.options, strict=True
        ):
            group.update(options)

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning sets this twice around each hook, and nn.Module's checks on it are slow.
        (object if name == "_current_fx_name" else LightningModule).__setattr__(self, name, value)


def diverged(step: int, what: str) -> RunError:
    return RunError(
        f"Training diverged at step {step}: {what} not finite. The last good checkpoint is kept. "
        "Try a lower optimizer.lr, or trainer.gradient_clip_val=1."
    )
