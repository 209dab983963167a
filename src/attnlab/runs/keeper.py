"""The callback that keeps a run: checkpoints, the summary, and stopping."""

import math
import time
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins import CheckpointIO

from attnlab.modules.supervised import diverged
from attnlab.runs import ranks, signals
from attnlab.runs.checkpoints import read_checkpoint, write_checkpoint
from attnlab.runs.files import to_json, write_whole
from attnlab.runs.folder import RunFolder
from attnlab.runs.schema import Settings
from attnlab.runs.target import first_solved, is_better

PATIENCE = 5.0  # seconds that a stop waits for the scores of the last weights
SCORES = ("val/", "on_target/", "entropy/")  # how the names of a validation's results start


def scores(trainer: Trainer) -> dict[str, float]:
    """Of the latest validation. A user's callback may have logged other things, at other times."""
    logged = trainer.callback_metrics.items()
    return {name: value.item() for name, value in logged if name.startswith(SCORES)}


class AbandonedError(Exception):
    """The run is saved, and its last validation takes too long to wait for."""


@dataclass
class Progress:
    """Stored in last.ckpt."""

    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each validation
    metrics: dict[str, float] = field(default_factory=dict)  # of the current weights, or empty
    best: float | None = None


class WholeCheckpoints(CheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        # Data, dropout and schedule follow from the step. Lightning's own counters would only
        # bring back its guesses at what a restart should skip.
        del checkpoint["loops"]
        write_checkpoint(checkpoint, Path(path))

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: Any = None
    ) -> dict[str, Any]:
        return read_checkpoint(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink()


class Keeper(Callback):
    def __init__(self, folder: RunFolder, settings: Settings, stored: dict[str, Any]) -> None:
        """`stored` is last.ckpt, or empty for a new run."""
        self.folder, self.settings, self.target = folder, settings, settings["target"]
        self.progress = Progress(**stored.get("progress", {}))
        self.step = self.saved_step = stored.get("global_step", 0)
        self.saved_metrics = self.progress.metrics
        self.stopped_at = math.inf

    def owes_validation(self) -> bool:
        """Whether the current step is due a validation that is not in the history yet."""
        trainer, history = self.settings["trainer"], self.progress.history
        due = self.step % trainer["val_check_interval"] == 0 or self.step == trainer["max_steps"]
        return due and self.step > (history[-1]["step"] if history else 0)

    def finished(self) -> bool:
        reached = self.target["stop"] and first_solved(self.progress.history[-1:], self.target)
        ended = self.step >= self.settings["trainer"]["max_steps"] and not self.owes_validation()
        return bool(reached or ended)

    def on_fit_start(self, trainer: Any, module: Any) -> None:
        loop = trainer.fit_loop.epoch_loop  # it counts global_step, and paces self.log, by these
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = self.step
        loop._batches_that_stepped = self.step
        trainer._logger_connector.log_metrics = partial(_log_at_global_step, trainer)
        self.saved_at = self.reported_at = time.monotonic()
        self.began = self.saved_at - self.progress.seconds
        trainer.should_stop = self.finished()

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if self.step == 0:
            trainer.save_checkpoint(self.folder.checkpoint("first"), weights_only=True)
            self._save(trainer)

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        if trainer.global_step != self.step:  # else gradients are still accumulating
            self.step, self.progress.metrics = trainer.global_step, {}
            self._save_or_stop_if_due(trainer)

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        module.check_losses(self.step)

    def on_validation_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        self._save_or_stop_if_due(trainer)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        progress = self.progress
        metrics = scores(trainer)
        if not math.isfinite(metrics["val/loss"]):
            raise diverged(self.step, "the validation loss is")
        progress.metrics = dict(sorted(metrics.items(), key=lambda item: "val/" not in item[0]))
        if self.owes_validation():  # the extra one of a stop leaves no trace in the curves
            headline = {name: value for name, value in metrics.items() if name.startswith("val/")}
            seconds = round(time.monotonic() - self.began, 3)
            progress.history.append({"step": self.step, "seconds": seconds} | headline)
            if trainer.logger:
                trainer.logger.log_metrics(metrics, self.step)
            if progress.best is None or is_better("val/loss", metrics["val/loss"], progress.best):
                progress.best = metrics["val/loss"]
                trainer.save_checkpoint(self.folder.checkpoint("best"), weights_only=True)
        if self.finished() or trainer.should_stop:
            trainer.should_stop = True
            self._save(trainer)
        elif time.monotonic() - self.reported_at > 1:
            self._report(trainer)

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        self.progress.seconds = round(time.monotonic() - self.began, 3)
        checkpoint["progress"] = asdict(self.progress)

    def _save_or_stop_if_due(self, trainer: Trainer) -> None:
        now = time.monotonic()
        due = now - self.saved_at >= self.settings["checkpoint_seconds"]
        stop, due, late = ranks.any_rank(
            bool(signals.received), due, now > self.stopped_at + PATIENCE
        )
        if (stop or due) and self.saved_step != self.step:
            self._save(trainer)
        if late:
            raise AbandonedError
        if stop:  # Lightning validates once more, so that the summary has the last weights' scores
            trainer.should_stop, self.stopped_at = True, min(self.stopped_at, now)

    def _save(self, trainer: Any) -> None:
        trainer.lightning_module.check_losses(self.step)
        weights = list(trainer.lightning_module.parameters())
        if not torch.nn.utils.get_total_norm(weights).isfinite():
            raise diverged(self.step, "the weights are")
        if trainer.logger:
            trainer.logger.save(durable=True)
        trainer.save_checkpoint(self.folder.checkpoint(), weights_only=False)
        self.saved_step, self.saved_metrics = self.step, self.progress.metrics
        self.saved_at = time.monotonic()
        self._report(trainer)

    def _report(self, trainer: Trainer) -> None:
        self.reported_at = time.monotonic()
        if trainer.is_global_zero:
            write_whole(self.folder.path / "history.json", to_json(self.progress.history))
            seconds = round(self.reported_at - self.began, 3)
            self.folder.update_summary(
                step=self.step, seconds=seconds, metrics=self.progress.metrics
            )


def _log_at_global_step(trainer: Trainer, metrics: dict[str, Any], step: Any = None) -> None:
    """What callbacks give to `self.log`, which Lightning would put a step behind our curves."""
    values = {name: float(value) for name, value in metrics.items() if not name.startswith(SCORES)}
    if values and trainer.logger:
        trainer.logger.log_metrics(values, trainer.global_step)
