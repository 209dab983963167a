"""Train a stored run from wherever it stands: a new run, a resumed one, or a sweep's job."""

from contextlib import nullcontext, suppress
from typing import Any

import torch

from attnlab.callbacks.progress import ProgressBar
from attnlab.errors import RunError, UsageError
from attnlab.modules.datamodule import TaskData
from attnlab.modules.supervised import Supervised
from attnlab.runs import build, hardware, ranks, signals
from attnlab.runs.checkpoints import read_checkpoint
from attnlab.runs.events import EventLog
from attnlab.runs.files import hold
from attnlab.runs.folder import RunFolder
from attnlab.runs.keeper import AbandonedError, Keeper
from attnlab.runs.log import log, logging_to
from attnlab.runs.overhead import trim_steps, without_step_hooks
from attnlab.runs.schema import Settings, flatten
from attnlab.runs.trainer import make_trainer
from attnlab.runs.user_code import outside_targets, stored_code
from attnlab.terminal import say

# The Trainer takes these as they are; the other trainer.* settings are interpreted first.
PASSED_ON = (
    *("num_nodes", "max_steps", "log_every_n_steps", "accumulate_grad_batches"),
    *("gradient_clip_val", "gradient_clip_algorithm", "detect_anomaly"),
)


def train(folder: RunFolder, quiet: bool = False, gpu: int | None = None) -> dict[str, Any]:
    """Returns the summary, whose status tells how the run ended. `gpu` replaces GPU 0."""
    first = ranks.is_first()
    with (
        signals.busy,
        hold(folder.path) if first else nullcontext(),
        logging_to(folder.path / "train.log" if first else None, quiet or not first),
    ):
        try:
            outcome = _fit(folder, quiet or not first, gpu)
        except Exception as error:
            log.exception("The run failed.")
            outcome = {"status": "failed", "error": _cause(error, folder)}
        log.info("%s", outcome)
        if first and outcome:
            try:
                folder.update_summary(**outcome)
            except OSError as error:
                outcome |= {"status": "failed", "error": outcome["error"] or _cause(error, folder)}
        return folder.summary() | outcome


def _fit(folder: RunFolder, quiet: bool, gpu: int | None) -> dict[str, Any]:
    settings = folder.settings()
    devices = hardware.choose_devices(settings)
    if gpu is not None and devices == [torch.device("cuda", 0)]:
        devices = [torch.device("cuda", gpu)]
    if settings["threads"] is None:  # sums depend on it, so it is stored for an exact resume
        settings["threads"] = hardware.default_threads(len(devices))
        if ranks.is_first():
            folder.write_settings(settings)
    if len(devices) > 1 and not ranks.is_rank():
        folder.update_summary(status="running", error=None)
        ranks.spawn(folder, len(devices), quiet)
        return {}
    hardware.use_threads(settings["threads"])
    with stored_code(folder, settings):
        return _fit_here(folder, settings, devices, quiet)


def _fit_here(
    folder: RunFolder, settings: Settings, devices: list[torch.device], quiet: bool
) -> dict[str, Any]:
    options, device, seed = settings["trainer"], devices[0], settings["seed"]
    task = build.build_task(settings, folder.task_state())
    model = build.build_model(settings, task)
    parameters = build.count_parameters(model)
    precision = hardware.choose_precision(settings, device, hardware.bf16_pays(model, task, device))
    if settings["compile"]:
        hardware.compile_in_place(model, device)
    optimizer, schedule = build.build_optimizer(settings), build.build_schedule(settings)
    if not outside_targets([settings["optimizer"], settings["callbacks"]]):  # which might add one
        optimizer = without_step_hooks(optimizer)
    in_fp32 = options["precision"] == "auto"  # so that scores do not depend on what auto chose
    module = Supervised(model, task.objective, optimizer, schedule, seed, in_fp32)

    last = folder.checkpoint()
    begun = ranks.on_first(lambda: last.exists() or folder.summary().get("step", 0) > 0)
    keeper = Keeper(folder, settings, read_checkpoint(last) if begun else {})
    events, baselines = None, task.baselines()
    if ranks.is_first():
        environment = hardware.environment(device, precision)
        folder.update_summary(
            status="running",
            environment=environment,
            earlier_environments=_earlier_environments(folder.summary(), environment, keeper.step),
            step=keeper.step,
            parameters=parameters,
            seconds=keeper.progress.seconds,
            metrics=keeper.progress.metrics,
            baselines=baselines,
            error=None,
        )
        events = EventLog(folder.path, keeper.step)
        events.log_hyperparams(_hparams(settings))
    log.info(opening := _opening(settings, parameters, keeper.step, devices, precision))
    if not quiet:
        say(opening)

    bars = [ProgressBar()] if options["enable_progress_bar"] and not quiet else []
    # Compiled CPU code would otherwise add up gradients in whichever order its threads arrive.
    unordered = settings["compile"] and device.type == "cpu"
    trainer = make_trainer(
        devices,
        precision=precision,
        logger=events or False,
        callbacks=[*build.build_callbacks(settings), *bars, keeper],
        num_sanity_val_steps=-1 if keeper.owes_validation() else 0,
        deterministic=options["deterministic"] or ("warn" if unordered else None),
        **{name: options[name] for name in PASSED_ON},
    )
    trim_steps(trainer, module)
    data = TaskData(task, seed, options["val_check_interval"])
    try:
        with suppress(AbandonedError):
            trainer.fit(module, datamodule=data, ckpt_path=last.resolve() if begun else None)
    except Exception:
        if ranks.is_first():  # a summary describes the weights that are stored
            with suppress(OSError):
                folder.update_summary(step=keeper.saved_step, metrics=keeper.saved_metrics)
        raise
    finally:
        if options["deterministic"] or unordered:
            torch.use_deterministic_algorithms(False)  # the next job in this process starts clean

    metrics = keeper.progress.metrics
    if "val/on_target_uniform" in metrics:
        baselines["uniform"] = {"val/on_target": metrics["val/on_target_uniform"]}
    status = "finished" if keeper.finished() else "interrupted"
    return {"status": status, "metrics": metrics, "baselines": baselines, "error": None}


def _earlier_environments(summary: dict[str, Any], now: dict[str, Any], step: int) -> list[Any]:
    """A run that goes on with other versions or hardware keeps what its earlier steps had."""
    earlier = summary.get("earlier_environments", [])
    if step and summary.get("environment", now) != now:
        earlier.append(summary["environment"] | {"until_step": step})
    return earlier


def _opening(
    settings: Settings, parameters: int, step: int, devices: list[torch.device], precision: str
) -> str:
    chosen, options = settings["record"]["choices"], settings["trainer"]
    world = len(devices) * options["num_nodes"]
    return (
        f"{'Resuming' if step else 'Training'} {chosen['model']} ({parameters:,} parameters) on "
        f"{chosen['data']}, steps {step:,} to {options['max_steps']:,}: {chosen['attention']}, "
        f"{f'{world} x ' * (world > 1)}{hardware.describe(devices[0])}, {precision}"
        + (", with the run's copy of your code" if settings["record"]["sources"] else "")
    )


def _hparams(settings: Settings) -> dict[str, Any]:
    record = settings["record"]
    rest = flatten(
        {key: node for key, node in settings.items() if key not in ("record", "callbacks")}
    )
    rest = {key: value for key, value in rest.items() if not key.endswith("_target_")}
    every = record["choices"] | rest | {"overrides": " ".join(record["overrides"])}
    typed = [line.lstrip("+").partition("=")[0] for line in record["overrides"]]
    return {key: every[key] for key in (*typed, "seed", *every) if key in every}  # swept ones first


def _cause(error: Exception, folder: RunFolder) -> str:
    if isinstance(error, RunError | UsageError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return (
            f"Could not write {error.filename or folder}: {error.strerror}. The last checkpoint "
            "is whole: make room or mend the folder, then resume."
        )
    line = (str(error).strip().splitlines() or [""])[0]
    return f"{type(error).__name__}: {line}\nThe traceback is in {folder.path / 'train.log'}."
