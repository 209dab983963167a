"""A sweep is a folder of runs, listed in sweep.json. Every job is checked and stored first."""

import math
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.types import HydraContext
from omegaconf import DictConfig
lazy import torch

from attnlab.errors import RunError, UsageError
from attnlab.runs import signals
from attnlab.runs.compose import Composer, typed
from attnlab.runs.files import claim, to_json, write_whole
from attnlab.runs.folder import FORMAT, RunFolder
from attnlab.runs.launch import launch, launcher_kind
from attnlab.runs.schema import Settings
from attnlab.runs.startup import importing
from attnlab.terminal import say
lazy from attnlab.analysis.memory import free_bytes
lazy from attnlab.runs import hardware

MAX_JOBS = 10_000
WORKER_BYTES = 2**29  # a process with torch and Lightning loaded


class Sweep:
    """Stands where a sweeper expects its launcher, and hands stored jobs to the real one."""

    def __init__(self, composer: Composer, config: DictConfig) -> None:
        self.composer, self.config = composer, config
        self.path: Path | None = None
        self.names: list[str] = []

    def run(self) -> Path:
        hydra = self.config.hydra
        with ExitStack() as self.held:
            if hydra.sweeper._target_.endswith(".BasicSweeper"):
                self.launch(self._grid())  # that sweeper would write before any job is checked
            else:
                self._claim()
                self._run_sweeper()
        assert self.path is not None
        return self.path

    def _grid(self) -> list[list[str]]:
        hydra = self.config.hydra
        lines = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()]
        overrides = self.composer.parse(lines + typed(self.config, "task"), sweep=True)
        axes = [
            o.sweep_iterator() for o in overrides if o.is_sweep_override() and o.is_discrete_sweep()
        ]
        if math.prod(len(list(islice(axis, MAX_JOBS + 1))) for axis in axes) > MAX_JOBS:
            raise UsageError(f"A sweep has at most {MAX_JOBS:,} jobs. Sweep fewer values.")
        try:
            return BasicSweeper.split_arguments(overrides, None)[0]
        except HydraException as error:
            raise UsageError(
                f"{error}. List the values, or choose another hydra/sweeper."
            ) from None

    def _run_sweeper(self) -> None:
        plugins, context = Plugins.instance(), HydraContext(self.composer.loader, Callbacks())
        self.config.hydra.sweep.dir = str(self.path)
        with patch.object(plugins, "instantiate_launcher", return_value=self):
            sweeper = plugins.instantiate_sweeper(
                hydra_context=context, task_function=lambda _: None, config=self.config
            )
        with suppress(InterruptedError, RunError):  # the closing table says which jobs, and why
            sweeper.sweep(typed(self.config, "task"))

    def _labels(self, jobs: Sequence[Sequence[str]]) -> list[str]:
        """Folders, and so TensorBoard's runs, are named by the overrides that differ."""
        key = "hydra.sweep.subdir"
        if own := [line for line in typed(self.config, "hydra") if line.startswith(key)]:
            lines = (
                [*job, *own, f"hydra.job.num={n}"] for n, job in enumerate(jobs, len(self.names))
            )
            return [str(self.composer.folder(self.composer.compose(job), key)[0]) for job in lines]
        shared = set.intersection(*map(set, jobs))
        parts = ([line.lstrip("+") for line in job if line not in shared] for job in jobs)
        return [",".join(re.sub(r"=.*/", "=", line) for line in job) for job in parts]

    def _claim(self) -> Path:
        if self.path is None:
            path, named = self.composer.folder(self.config, "hydra.sweep.dir")
            self.path = self.held.enter_context(claim(path, named, "hydra.sweep.dir"))
        return self.path

    def launch(self, jobs: Sequence[Sequence[str]], initial_job_idx: int = 0) -> list[JobReturn]:
        """Each result's value is the job's objective, or its failure."""
        if signals.received:
            raise InterruptedError
        if not jobs:
            raise UsageError("This sweep has no jobs. Give each swept setting at least one value.")
        batch = self.composer.sweep_settings(jobs)
        names = job_names(self._labels(jobs), self.names)
        with importing():
            from attnlab.runs.preflight import plan_all
        here = launcher_kind(self.config) != "other"
        plans = plan_all(batch, self.composer.config_dir, here)
        workers, gpus = share_machine(self.config, batch, max(plan.memory for plan in plans))

        with signals.listening():  # a signal waits until every job is stored
            path = self._claim()
            for name, plan in zip(names, plans, strict=True):
                (path / name).mkdir()
                plan.store(path / name)
            self.names += names
            write_whole(path / "sweep.json", to_json({"format": FORMAT, "jobs": self.names}))
        if not initial_job_idx:
            say(f"Sweeping {len(jobs)} jobs{f', {workers} at a time,' * here} in {path}")
        launch(self.composer, self.config, path, names, workers, gpus)
        return [_result(RunFolder(path / name), job) for name, job in zip(names, jobs, strict=True)]


def share_machine(config: DictConfig, batch: list[Settings], memory: float) -> tuple[int, int]:
    """How many jobs run at once, and on how many GPUs. Jobs with no `threads` get their share."""
    if launcher_kind(config) != "joblib":
        return 1, 0
    devices = max((hardware.choose_devices(settings) for settings in batch), key=len)
    gpus = torch.cuda.device_count() if devices[0].type == "cuda" else 0
    threads = max(settings["threads"] or 1 for settings in batch)
    if devices[0].type == "cpu":
        room = free_bytes(devices[0]) // (memory + WORKER_BYTES)
        workers = int(min(hardware.cores() // threads, room)) // len(devices)
    else:
        workers = gpus if len(devices) == 1 else 1
    if (asked := config.hydra.launcher.n_jobs) > 0:
        workers = asked
    workers = max(1, min(workers, len(batch)))
    share = hardware.default_threads(workers * len(devices))
    for settings in batch:
        settings["threads"] = settings["threads"] or share
    return workers, gpus


def job_names(labels: list[str], taken: list[str]) -> list[str]:
    """The labels as distinct folder names, on any file system."""
    names, used = [], {name.lower() for name in taken}
    for number, label in enumerate(labels, len(taken)):
        name = re.sub(r"[^\w.,=+-]+", "_", label.replace("'", "")).lstrip(".")
        name = name.encode()[:200].decode(errors="ignore")
        if not name or name.lower() in used:
            name = f"{name},job={number}".lstrip(",")
        names.append(name)
        used.add(name.lower())
    return names


def _result(folder: RunFolder, overrides: Sequence[str]) -> JobReturn:
    summary, result = folder.summary(), JobReturn(overrides=list(overrides))
    value: Any = summary.get("metrics", {}).get(folder.settings()["objective"])
    finished = summary.get("status") == "finished"
    result.status = JobStatus.COMPLETED if finished else JobStatus.FAILED
    result.return_value = value if finished else RunError(summary.get("error") or "Interrupted.")
    return result
