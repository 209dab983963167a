from contextlib import suppress
from typing import Any

from lightning import Callback

from attnlab.analysis.grades import grade_metrics
from attnlab.nn.weights import UnreadableWeightsError


class Grades(Callback):
    """Adds each head's weight on the right keys, and its entropy, to every validation."""

    def on_validation_epoch_end(self, trainer: Any, module: Any) -> None:
        with suppress(UnreadableWeightsError):
            module.log_dict(grade_metrics(module.model, trainer.datamodule.task), logger=False)
