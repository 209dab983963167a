import math
import time
from typing import Any

from lightning import Callback, Trainer

from attnlab.terminal import Progress, number


class ProgressBar(Callback):
    """Shows the step, the latest loss and the latest scores, at most ten times a second."""

    bar: Progress | None = None

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.bar, self.shown = Progress(trainer.global_step / trainer.max_steps), time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if not self.bar or time.monotonic() - self.shown < 0.1:
            return
        self.shown = time.monotonic()
        step, total, scores = trainer.global_step, trainer.max_steps, trainer.callback_metrics
        text = f"step {step:,}/{total:,}"
        if not math.isnan(module.latest_loss):  # none has been fetched since a resume
            text += f"  loss {number(module.latest_loss)}"
        for name in ("val/loss", "val/accuracy"):
            text += f"  last {name} {number(scores[name].item())}" if name in scores else ""
        self.bar.update(step / total, text)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if self.bar:
            self.bar.close()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, module)
