"""Everything that can refuse a run, done before anything is written."""

import copy
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from attnlab.analysis.contracts import check_position_bias, check_task
from attnlab.analysis.leaks import MAX_LEN, check_causal
from attnlab.analysis.memory import Footprint, free_bytes, gib
from attnlab.data import Task
from attnlab.data.measures import MEASURES
from attnlab.errors import UsageError, suggest
from attnlab.runs import build, hardware
from attnlab.runs.folder import RunFolder
from attnlab.runs.overrides import BACKENDS
from attnlab.runs.schema import Settings
from attnlab.runs.user_code import searching

BYTES_A_PARAMETER = 24  # weight, gradient, two moments, and a checkpoint's copy of most of those


@dataclass
class Plan:
    """A new run that has passed every check."""

    settings: Settings
    sources: dict[str, bytes]
    task_state: dict[str, Any]
    memory: float

    def store(self, path: Path) -> RunFolder:
        folder = RunFolder(path)
        folder.create(self.settings, self.sources, self.task_state)
        return folder


def plan(settings: Settings, config_dir: Path | None, here: bool = True) -> Plan:
    with searching(settings, config_dir) as sources:
        task = build.build_task(settings)
        memory = preflight(settings, task, here)
        state = task.state()
    return Plan(settings, sources, state, memory)


def plan_all(batch: list[Settings], config_dir: Path | None, here: bool) -> list[Plan]:
    """Jobs that differ only in their seed are checked once."""
    checked: dict[str, Plan] = {}
    plans = []
    for settings in batch:
        key = repr(settings | {"seed": None, "record": None})
        if key not in checked:
            try:
                checked[key] = plan(copy.deepcopy(settings), config_dir, here)
            except UsageError as error:
                job = " ".join(settings["record"]["overrides"])
                raise UsageError(f"{error}\nThe first job at fault: {job}") from None
        alike, record = checked[key], settings["record"]
        record["sources"] = alike.settings["record"]["sources"]
        settings |= alike.settings | {"seed": settings["seed"], "record": record}
        plans.append(replace(alike, settings=settings))
    return plans


def preflight(settings: Settings, task: Task, here: bool = True) -> float:
    """Check the settings, fill in the task's target, and return the bytes that a step needs.

    Devices and memory are checked only if the run is for this machine.
    """
    devices = hardware.choose_devices(settings) if here else [torch.device("cpu")]
    device = devices[0]
    free = free_bytes(device) / devices.count(device) if here else float("inf")
    if here and settings["compile"]:
        hardware.check_compiler(device)
    build.build_optimizer(settings)
    build.build_schedule(settings)
    build.check_callbacks(settings)
    sample = task.val_batch(0)
    _complete_target(settings, task, graded=check_task(task, sample))

    fixed = check_parameters(settings, task, free)
    model = build.build_model(settings, task).to(device)
    check_length(model, task.seq_len)
    example = sample.map(lambda part: part[:1]).to(device)
    footprint, length, batch = Footprint(model, example), task.seq_len, task.batch_size
    if (needed := fixed + batch * footprint(length)) > free:
        room = 0.8 * (free - fixed)
        longest = bisect_right(range(1, length), room, key=lambda n: batch * footprint(n))
        cures = {"data.seq_len": longest, "data.batch_size": int(room / footprint(length))}
        fits = [f"{key}={value}" for key, value in cures.items() if value] or ["a smaller model"]
        if settings["attention"]["kernel"]["_target_"] == "attnlab.nn.Hand":
            fits[-1] += ". attention=sdpa does not build the score table"
        raise UsageError(
            f"A step with data.seq_len={length} and data.batch_size={batch} needs about "
            f"{gib(needed)} of memory, and {gib(free)} is free. "
            f"What would fit: {' or '.join(fits)}."
        )
    check_position_bias(model, example.inputs[:, :MAX_LEN])
    if task.causal:
        check_causal(model.cpu(), task, device)
    return needed


def check_length(model: nn.Module, length: int) -> None:
    """Ask each part that has a longest input, such as learned positions."""
    for part in model.modules():
        if hasattr(part, "check_length"):
            part.check_length(length)  # type: ignore[operator]


def check_scoring_memory(settings: Settings, model: nn.Module, task: Task) -> None:
    """Built-in kernels score long inputs in blocks. A user's kernel may need its whole table."""
    if settings["attention"]["kernel"]["_target_"] in BACKENDS:
        return
    footprint = Footprint(model, task.val_batch(0).map(lambda part: part[:1]))
    free = free_bytes(hardware.choose_devices(settings)[0])
    if (needed := footprint(task.seq_len)) > free:
        raise UsageError(
            f"At length {task.seq_len:,} this run's kernel needs about {gib(needed)} of memory, "
            f"and {gib(free)} is free. Ask for a shorter length."
        )


def check_parameters(settings: Settings, task: Task, free: float) -> int:
    """The bytes that the parameters will need, found before any are allocated."""
    count = 0
    # The meta device allocates nothing. A model that cannot be built there is not estimated.
    with suppress(RuntimeError), torch.device("meta"), _SkipInit():
        count = build.count_parameters(build.build_model(settings, task))
    if count * BYTES_A_PARAMETER > free:
        raise UsageError(
            f"The model has {count:,} parameters and needs about {gib(count * BYTES_A_PARAMETER)} "
            f"of memory, and {gib(free)} is free. About {free / BYTES_A_PARAMETER:,.0f} would fit: "
            "lower model.dim, model.depth or data.vocab_size."
        )
    return count * BYTES_A_PARAMETER


class _SkipInit(torch.overrides.TorchFunctionMode):
    """Random fills on the meta device do nothing, but take most of a second to import."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def _complete_target(settings: Settings, task: Task, graded: bool) -> None:
    target, (metric, value) = settings["target"], task.solved_at
    target["metric"] = target["metric"] or metric
    if target["value"] is None and target["metric"] == metric:
        target["value"] = value
    known = [f"val/{name}" for name in MEASURES[task.objective]]
    known += ["val/on_target"] * bool(graded and settings["callbacks"].get("grades"))
    for key, name in (("target.metric", target["metric"]), ("objective", settings["objective"])):
        if name not in known:
            raise UsageError(f"{key}={name} is not measured in this run. {suggest(name, known)}")
    if target["metric"] != "val/loss" and (target["value"] or 0) > 1:
        raise UsageError(f"target.value={target['value']:g} is a share. Give one from 0 to 1.")
    if target["stop"] and target["value"] is None:
        raise UsageError(f"target.stop needs a {target['metric']} to stop at. Set target.value.")
