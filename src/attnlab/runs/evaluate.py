"""Score a stored run through the same validation that training used."""

from dataclasses import replace

from attnlab.data import Task
from attnlab.errors import UsageError
from attnlab.modules.datamodule import TaskData
from attnlab.modules.supervised import Supervised
from attnlab.runs import build, hardware
from attnlab.runs.keeper import scores
from attnlab.runs.load import Run
from attnlab.runs.log import logging_to
from attnlab.runs.preflight import check_length, check_scoring_memory
from attnlab.runs.trainer import make_trainer


def task_at(run: Run, length: int) -> Task:
    """The run's task at another length, if both the task and the model can have it."""
    try:
        task = replace(run.task, seq_len=length)
        task.restore(run.task.state())
        task.val_batches()
    except UsageError as error:
        raise UsageError(f"The task cannot have length {length}. {error}") from None
    check_length(run.model, length)
    check_scoring_memory(run.config, run.model, task)
    return task


def evaluate(run: Run, task: Task) -> dict[str, float]:
    """The metrics of summary.json. One device does it, however many trained the run."""
    device = hardware.choose_devices(run.config)[0]
    hardware.use_threads(min(run.config["threads"] or hardware.cores(), hardware.cores()))
    with logging_to(None):
        trainer = make_trainer(
            [device],
            precision=hardware.choose_precision(run.config, device),
            logger=False,
            callbacks=build.build_callbacks(run.config),
        )
        trainer.validate(Supervised(run.model, task.objective), TaskData(task), verbose=False)
    return scores(trainer)
