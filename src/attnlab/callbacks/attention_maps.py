import logging
from typing import Any

from lightning import Callback

from attnlab.analysis.heatmap import Heatmap
from attnlab.bounds import Count
from attnlab.nn.weights import UnreadableWeightsError, attention_maps


class AttentionMaps(Callback):
    """Draws each head on the task's probe: before the first step, along the way, and at the end.

    By default the steps double (8, 16, 32, ...), since attention changes fastest at first.
    """

    def __init__(self, every: Count | None = None) -> None:
        self.every, self.drawn = every, -1

    def on_train_start(self, trainer: Any, module: Any) -> None:
        task = trainer.datamodule.task
        self.probe = task.probe().to(module.device)
        self.heatmap = Heatmap(task.show(self.probe.cpu()))
        if trainer.global_step == 0:
            self._draw(trainer, module)
        self.drawn = trainer.global_step

    def on_train_batch_end(self, trainer: Any, module: Any, *_: Any) -> None:
        step = trainer.global_step
        if step % self.every == 0 if self.every else step >= 8 and step.bit_count() == 1:
            self._draw(trainer, module)

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._draw(trainer, module)

    def _draw(self, trainer: Any, module: Any) -> None:
        step = trainer.global_step
        if step == self.drawn or not trainer.logger:
            return
        self.drawn = step
        try:
            layers = attention_maps(module.model, self.probe[None])
        except UnreadableWeightsError as error:
            if step == 0:  # later on, the cause is a run that is diverging, which is reported
                logging.getLogger(__name__).warning("No maps or grades: %s.", error)
            return
        for layer, heads in enumerate(layers):
            for head, weights in enumerate(heads[0].cpu().numpy()):
                image = self.heatmap.draw(weights, f"layer {layer}, head {head}, step {step}")
                trainer.logger.log_image(f"attention/layer{layer}_head{head}", image, step)
