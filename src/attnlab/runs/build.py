"""Objects from settings. Hydra's `instantiate` is not used, since it runs interpolations."""

import pkgutil
import sys
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from torch import nn

from attnlab.bounds import parameters_of
from attnlab.data import Task
from attnlab.data.random import Stream, mix, seed_globals
from attnlab.errors import UsageError
from attnlab.optim import Schedule
from attnlab.runs.conform import conform_arguments
from attnlab.runs.schema import Settings
from attnlab.runs.user_code import COMPONENTS

FROM_TASK = ("attention", "inputs", "in_size", "out_size", "causal")
FROM_MODEL = ("dim", "num_heads", "causal", "dropout", "bias", "transforms", "position_bias")
USUAL_CALLBACKS = (
    {"_target_": "attnlab.callbacks.GradNorms"},
    {"_target_": "attnlab.callbacks.AttentionMaps", "every": None},
    {"_target_": "attnlab.callbacks.Grades"},
)


def component(node: Any, where: str, given: Collection[str] = ()) -> partial[Any]:
    """The node's `_target_`, with its checked settings bound. `given` are left to the caller."""
    target = _locate(node.get("_target_") if isinstance(node, dict) else None, where)
    conform_arguments(target, node, f"{where}.", given)

    def value(item: Any, name: str) -> Any:
        if not (isinstance(item, dict) and "_target_" in item):
            return item
        inner = component(item, name)
        return inner if item.get("_partial_") else inner()

    names = [key for key in node if key not in ("_target_", "_partial_")]
    return partial(target, **{key: value(node[key], f"{where}.{key}") for key in names})


def _locate(name: Any, where: str) -> Callable[..., Any]:
    if not isinstance(name, str):
        raise UsageError(f"{where} needs a _target_, such as `_target_: my_file.MyClass`.")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        if (module := name.partition(".")[0]) in sys.stdlib_module_names:
            raise UsageError(
                f"{where}._target_: {module} is a module of Python's own. Rename your {module}.py."
            ) from None
        raise UsageError(
            f"{where}._target_: cannot load {name}: {error}. It should read FILE.CLASS, with "
            "FILE.py in the --config-dir folder or the current one."
        ) from None


def _expect(built: Any, kind: type, where: str) -> Any:
    if not isinstance(built, kind):
        name = f"{kind.__module__.split('.')[0]}'s {kind.__name__}"
        raise UsageError(f"{where}._target_ must be a subclass of {name}. See docs/extending.md.")
    return built


def build_task(settings: Settings, state: dict[str, Any] | None = None) -> Task:
    task: Task = _expect(component(settings["data"], "data")(), Task, "data")
    if state:
        task.restore(state)
    return task


def build_kernel(settings: Settings) -> Callable[..., nn.Module]:
    kernel = component(
        settings["attention"]["kernel"], "attention.kernel", ("num_heads", "head_dim")
    )
    if not (isinstance(kernel.func, type) and issubclass(kernel.func, nn.Module)):
        _expect(kernel.func, nn.Module, "attention.kernel")
    return kernel


def build_model(settings: Settings, task: Task) -> nn.Module:
    """The model with its first weights, which depend on the seed alone."""
    chosen = settings["record"]["choices"]
    try:
        model = component(settings["model"], "model", FROM_TASK)
    except UsageError as error:
        swapped = any(line.startswith("model=") for line in settings["record"]["overrides"])
        if not (swapped and chosen["experiment"]):
            raise
        hint = f"experiment={chosen['experiment']} sets options of its own model, so drop model=."
        raise UsageError(f"{error}\n{hint}") from None
    if task.inputs not in getattr(model.func, "accepts", [task.inputs]):
        raise UsageError(
            f"model={chosen['model']} cannot train on data={chosen['data']}, whose inputs are "
            f"{task.inputs}. These pairs work:\n{_pairs()}"
        )
    layer = component(settings["attention"]["layer"], "attention.layer", (*FROM_MODEL, "kernel"))
    attention = partial(layer, kernel=build_kernel(settings))
    offered = zip(FROM_TASK, (attention, task.inputs, *task.sizes(), task.causal), strict=True)
    named = parameters_of(model)
    if "attention" not in named and not COMPONENTS.issuperset(
        n["_target_"] for n in settings["attention"].values()
    ):
        raise UsageError("The model would ignore your attention: give it an `attention` argument.")
    seed_globals(mix(Stream.INIT, settings["seed"]), torch.device("cpu"))
    return _expect(
        model(**{name: value for name, value in offered if name in named}), nn.Module, "model"
    )


def build_optimizer(settings: Settings) -> Callable[..., torch.optim.Optimizer]:
    return component(settings["optimizer"], "optimizer", ("params",))


def build_schedule(settings: Settings) -> Schedule:
    conform_arguments(Schedule, settings["schedule"], "schedule.")
    return Schedule(**settings["schedule"])


def build_callbacks(settings: Settings) -> list[Any]:
    nodes = settings["callbacks"].items()
    return [component(node, f"callbacks.{name}")() for name, node in nodes if node is not None]


def check_callbacks(settings: Settings) -> None:
    """The usual ones are not built, so that a sweep starts without importing Lightning twice."""
    if any(node not in (None, *USUAL_CALLBACKS) for node in settings["callbacks"].values()):
        build_callbacks(settings)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def _pairs() -> str:
    def shipped(package: str) -> dict[str, Any]:
        names = sorted(name for name in COMPONENTS if name.startswith(f"attnlab.{package}."))
        return {name.rpartition(".")[2].lower(): pkgutil.resolve_name(name) for name in names}

    return "\n".join(
        f"  model={name} data="
        + "|".join(data for data, task in shipped("data").items() if task.inputs in model.accepts)
        for name, model in shipped("models").items()
    )
