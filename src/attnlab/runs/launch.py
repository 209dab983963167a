"""Run stored jobs through a Hydra launcher, and make up for what the launcher does not do."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import psutil
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from joblib.externals.loky.process_executor import BrokenProcessPool
from omegaconf import DictConfig, OmegaConf

from attnlab.runs import signals
from attnlab.runs.compose import Composer
from attnlab.runs.files import hold, is_held
from attnlab.runs.folder import RunFolder
from attnlab.runs.jobs import run_job
from attnlab.runs.log import logging_to
from attnlab.terminal import Progress


def launcher_kind(config: DictConfig) -> str:
    """`joblib` and `basic` run jobs on this machine; any other may send them away."""
    target = config.hydra.launcher._target_
    return next((kind for kind in ("joblib", "basic") if f"{kind}_launcher" in target), "other")


def launch(
    composer: Composer, config: DictConfig, sweep: Path, names: list[str], workers: int, gpus: int
) -> None:
    """Return once each named job has ended, or has been saved after a signal."""
    # The jobs' settings are stored already, so a worker composes only conf/job.yaml.
    config = config.copy()
    config.hydra.job.config_name = "job"
    config.hydra.sweep.dir = str(sweep).replace("${", r"\${")
    config.hydra.overrides.hydra = []
    OmegaConf.update(config, "hydra.hydra_logging", {"root": None}, merge=False)
    launcher = Plugins.instance().instantiate_launcher(
        HydraContext(composer.loader, Callbacks()),
        partial(run_job, sweep.resolve(), names, gpus),
        config,
    )
    folders = [RunFolder(sweep / name) for name in names]
    joblib = launcher_kind(config) == "joblib"
    if joblib:
        # With n_jobs=1, joblib would run jobs in this process, where a crash ends the sweep.
        pool = {"n_jobs": max(2, workers), "initializer": signals.serve, "initargs": (os.getpid(),)}
        launcher.joblib.update(pool)  # type: ignore[attr-defined]

    def run(jobs: list[int]) -> bool:
        """False if a worker died, in which case joblib has killed the others too."""
        try:
            launcher.launch([[f"job={job}"] for job in jobs], initial_job_idx=jobs[0])
        except BrokenProcessPool:
            return False
        return True

    def run_alone(job: int) -> None:
        if not signals.received and not run([job]) and not signals.received:
            with hold(folders[job].path):
                error = "Its worker died: it was killed, ran out of memory, or crashed."
                folders[job].update_summary(status="failed", error=error)

    with (
        signals.listening() if joblib else nullcontext(),
        logging_to(None),
        _watching(folders, joblib),
    ):
        waiting = list(range(len(folders)))
        while waiting and not signals.received:
            if joblib and workers == 1:
                run_alone(waiting.pop(0))
            elif run(waiting):
                break
            else:
                # The jobs that were under way go on one by one, which shows who is to blame.
                struck = [j for j in waiting if folders[j].summary().get("status") == "running"]
                left = [j for j in waiting if folders[j].status() in ("pending", "interrupted")]
                suspects = struck or left[:1]
                for job in suspects:
                    run_alone(job)
                waiting = [job for job in left if job not in suspects]


@contextmanager
def _watching(folders: list[RunFolder], own_workers: bool) -> Iterator[None]:
    """Show the sweep's progress. After a signal, let every job save, and then end the workers."""
    totals = [folder.settings()["trainer"]["max_steps"] for folder in folders]
    bar, over = Progress(), threading.Event()

    def watch() -> None:
        summaries: list[dict] = [{} for _ in folders]
        while not over.wait(0.25):
            if signals.received and own_workers:
                _stop_workers(folders)
            done = 0.0
            for i, folder in enumerate(folders):
                if summaries[i].get("status") != "finished":
                    summaries[i] = folder.summary()
                ended = summaries[i].get("status") in ("finished", "failed")
                done += 1 if ended else summaries[i].get("step", 0) / totals[i]
            counts = Counter(summary.get("status") for summary in summaries)
            others = "".join(f", {counts[s]} {s}" for s in ("running", "failed") if counts[s])
            bar.update(done / len(folders), f"{counts['finished']}/{len(folders)} finished{others}")

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        bar.close()


def _stop_workers(folders: list[RunFolder]) -> None:
    workers = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any("LokyProcess" in word for word in child.cmdline()):
                child.terminate()
                workers.append(child)
    time.sleep(0.2)  # a job that was about to start takes its lock, or sees the signal
    while any(is_held(f.path) for f in folders if f.summary().get("status") in ("running", None)):
        if not any(worker.is_running() for worker in workers):
            return
        time.sleep(0.1)
    for worker in workers:  # or each would still go through its share of the waiting jobs
        with suppress(psutil.Error):
            worker.kill()
