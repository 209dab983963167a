"""Overrides on a stored run. Stored settings never pass through OmegaConf, which would run
the interpolations in them."""

import copy
from pathlib import Path

from attnlab.errors import UsageError, suggest
from attnlab.runs.choices import GROUPS
from attnlab.runs.schema import Settings, check_schema, flatten
lazy from attnlab.runs.compose import Composer

BACKENDS = ("attnlab.nn.Hand", "attnlab.nn.Sdpa")
# What each command lets a user change: a setting, or all that start with a name.
ANYWHERE = ("compile", "threads", "data.path", "data.encoding", "data.batch_size", "callbacks.")
CHANGEABLE = {
    "resume": (*ANYWHERE, "trainer.", "optimizer.", "schedule.", "target.", "checkpoint_seconds"),
    "eval": (
        *ANYWHERE,
        "trainer.accelerator",
        "trainer.devices",
        "trainer.precision",
        "data.",
        "model.scale",
    ),
}
FIXED = ("optimizer._target_", "data._target_", "data.vocab_size")


def apply_overrides(stored: Settings, lines: list[str], command: str) -> Settings:
    settings = copy.deepcopy(stored)
    if not lines:
        return settings
    composer = Composer()
    overrides = composer.parse(lines)
    for override in sorted(overrides, key=lambda o: o.key_or_group not in GROUPS):  # groups first
        key, value = override.key_or_group, override.value()
        if key in GROUPS and value == settings["record"]["choices"][key]:
            continue
        if key in ("attention", "precision", "callbacks"):
            _choose(settings, key, composer.settings(composer.compose([f"{key}={value}"])))
            continue
        known = flatten({name: node for name, node in settings.items() if name != "record"})
        if key not in known and key not in GROUPS and not key.startswith("hydra"):
            hint = suggest(key, known)
            raise UsageError(
                f"Unknown setting {key}. {hint if '?' in hint else 'See config.yaml.'}"
            )
        if key == "data.path":
            value = str(Path(str(value)).expanduser().resolve())
        if value != known.get(key) and (key in FIXED or not key.startswith(CHANGEABLE[command])):
            raise UsageError(
                f"{key} cannot change in `attnlab {command}`: the run was made with another. "
                "Train a new run with it."
            )
        *parents, leaf = key.split(".")
        node = settings
        for parent in parents:
            node = node[parent]
        node[leaf] = value
    check_schema(settings)
    return settings


def _choose(settings: Settings, group: str, fresh: Settings) -> None:
    choice = settings["record"]["choices"][group] = fresh["record"]["choices"][group]
    if group == "precision":
        settings["trainer"]["precision"] = fresh["trainer"]["precision"]
    elif group == "callbacks":
        settings["callbacks"] = fresh["callbacks"]
    elif settings["attention"]["kernel"]["_target_"] in BACKENDS:
        settings["attention"]["kernel"] = fresh["attention"]["kernel"]
        settings["compile"] = fresh["compile"]
    else:
        raise UsageError(
            f"attention={choice} computes something other than this run's own kernel. "
            "Train a new run with it."
        )
