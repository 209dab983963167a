"""From the command line to plain settings, through Hydra.

`@hydra.main` is not used: it writes into the run folder before anything can be checked.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import errors, version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.core.utils import JobRuntime, setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from attnlab.errors import UsageError, suggest
from attnlab.runs.choices import CONF, GROUPS, choices
from attnlab.runs.schema import Settings, check_schema, flatten

FOLDERS = ("hydra.run.dir", "hydra.sweep.dir")
PATHS = ("data.path", *FOLDERS)


def typed(config: DictConfig, kind: str) -> list[str]:
    """The `task` or `hydra` overrides as the user typed them, with no interpolation resolved."""
    return list(map(str, OmegaConf.to_container(config.hydra.overrides[kind]) or []))


class Composer:
    def __init__(self, config_dir: Path | None = None) -> None:
        version.setbase("1.3")
        setup_globals()
        JobRuntime().set("name", "train")
        search = create_config_search_path(str(CONF))
        if config_dir is not None:
            if not config_dir.is_dir():
                raise UsageError(f"--config-dir: there is no folder {config_dir}.")
            user = f"file://{config_dir.resolve()}"
            search.prepend("command-line", user, anchor=SearchPathQuery(provider="schema"))
        self.config_dir, self.loader = config_dir, ConfigLoaderImpl(search)

    def parse(self, lines: list[str], sweep: bool = False) -> list[Override]:
        parser, overrides = OverridesParser.create(self.loader), []
        for line in lines:
            key, equals, value = line.partition("=")
            if not equals and not key.startswith("~"):
                raise UsageError(f"{line!r} is not an override. Write KEY=VALUE, such as seed=1.")
            quoted = f"{key}={QuotedString(value, Quote.single).with_quotes()}"
            listed = sweep and key == "data.path" and "," in value and not Path(value).exists()
            if key.lstrip("+") in PATHS and not listed and not value.startswith(("'", '"')):
                line = quoted  # a path is taken as typed, whatever characters it has
            how = "If the value is one piece of text, quote it: " + (
                shlex.quote(quoted) if re.search(r'["$`!]', quoted) else f'"{quoted}"'
            )
            try:
                [override] = parser.parse_overrides([line])
            except errors.HydraException:
                raise UsageError(f"Cannot read the override {line}. {how}") from None
            if override.is_sweep_override() and not sweep:
                raise UsageError(f"{line} has several values. To sweep them, use train -m. {how}")
            overrides.append(override)
        return overrides

    def compose(self, lines: list[str], sweep: bool = False) -> DictConfig:
        lines = [str(override.input_line) for override in self.parse(lines, sweep)]
        mode = RunMode.MULTIRUN if sweep else RunMode.RUN
        with self._plain_errors():
            return self.loader.load_configuration("train", lines, mode, from_shell=False)

    def settings(self, config: DictConfig) -> Settings:
        """The config resolved into plain values, and checked as far as can be without torch."""
        with self._plain_errors():
            if "seq_len" not in (config.get("data") or {}):
                raise UsageError("data.seq_len is not set. Add `seq_len:` to the task's YAML.")
            ours = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            settings: Any = OmegaConf.to_container(ours, resolve=True, throw_on_missing=True)
        chosen = config.hydra.runtime.choices
        for key in settings.pop("tuned", {}).get(chosen.optimizer, {}):
            if key not in settings["optimizer"]:
                hint = suggest(key, settings["optimizer"])
                raise UsageError(f"Unknown setting tuned.{chosen.optimizer}.{key}. {hint}")
        if isinstance(path := flatten(settings).get("data.path"), str):
            settings["data"]["path"] = str(Path(path).expanduser().resolve())
        settings["record"] = {
            "choices": {group: chosen.get(group) for group in GROUPS},
            "overrides": typed(config, "task"),
            "changes": [],
            "sources": {},
        }
        check_schema(settings)
        return settings

    def sweep_settings(self, jobs: Sequence[Sequence[str]]) -> list[Settings]:
        """Composing is slow, so jobs that differ only in their seed share one composition."""
        composed: dict[tuple[str, ...], DictConfig] = {}
        batch = []
        for job in jobs:
            seeds = [line for line in job if re.fullmatch(r"seed=\d+", line)]
            rest = tuple(line for line in job if line not in seeds)
            config = composed[rest] = composed.get(rest) or self.compose(list(rest))
            if seeds:
                config.seed = int(seeds[-1].removeprefix("seed="))
            config.hydra.overrides.task = list(job)
            batch.append(self.settings(config))
        return batch

    def folder(self, config: DictConfig, key: str) -> tuple[Path, bool]:
        """The folder at `hydra.run.dir` or `hydra.sweep.dir`, and whether the user named it."""
        named = [line.lstrip("+").partition("=")[0] for line in typed(config, "hydra")]
        if key in FOLDERS and key not in named:  # Hydra would ignore the other one in silence
            key = next((other for other in FOLDERS if other in named), key)
        with self._plain_errors():
            return Path(str(OmegaConf.select(config, key))).expanduser(), key in named

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except errors.MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            hint = suggest(name, error.options or choices(group, self.config_dir))
            own = f"For your own, give the --config-dir that holds {group}/{name}.yaml."
            raise UsageError(f"There is no {group}={name}. {hint}\n{own}") from None
        except MissingMandatoryValue as error:
            key = error.full_key
            raise UsageError(f"{key} is not set. Give it as {key}=VALUE.") from None
        except (errors.HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            cause = error.__cause__
            if isinstance(cause, OmegaConfBaseException) and "is not in" in str(cause):
                raise self._unknown(cause, str(error)) from None
            lines = str(error).splitlines()[:4] + (str(cause).splitlines()[:1] if cause else [])
            raise UsageError("\n".join(lines)) from None

    def _unknown(self, cause: OmegaConfBaseException, message: str) -> UsageError:
        """Name the nearest key beside the mistyped one, or the place where that key does exist."""
        where = str(cause.full_key).removesuffix(str(cause.key))
        name = match[1] if (match := re.search(r"override '(.+?)'", message)) else cause.full_key
        keys = [where + key for key in cause.parent_node if key not in ("_target_", "tuned")]
        root: Any = OmegaConf.to_container(cause.parent_node._get_root())
        everywhere = [key for key in flatten(root) if not key.startswith(("hydra.", "tuned."))]
        if moved := [key for key in everywhere if key.endswith(f".{cause.key}")]:
            return UsageError(f"Unknown setting {name}. Did you mean {' or '.join(moved)}?")
        hint = suggest(name, keys if where else sorted({*keys, *GROUPS}), where)
        if name != cause.full_key and "?" in (deeper := suggest(name, everywhere)):
            hint = deeper  # the slip is in an earlier part of the name
        return UsageError(f"Unknown setting {name}. {hint}")
