"""Train a model on a task. Settings are Hydra overrides; --cfg job lists them all."""

import re
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

lazy import yaml

from attnlab.commands import options
from attnlab.runs import signals
from attnlab.runs.choices import GROUPS, choices
from attnlab.runs.startup import importing
from attnlab.terminal import say
lazy from attnlab.commands.closing import close_run, close_sweep
lazy from attnlab.runs.sweep import Sweep

EXAMPLES = """
usual settings:
  seed  model.dim  model.heads  model.depth  data.batch_size  data.seq_len  data.path
  optimizer.lr  trainer.max_steps  trainer.accelerator  trainer.devices  hydra.run.dir

examples:
  attnlab train model=findmax trainer.accelerator=gpu
  attnlab train model=backbone data=max attention=hand
  attnlab train experiment=text_fast data.path=book.txt
  attnlab train -m experiment=induction model.depth=1,2 'seed=range(8)'
  attnlab train --config-dir examples attention=sigmoid"""


def configure(parser: ArgumentParser) -> None:
    options.add_overrides(parser)
    parser.add_argument("--multirun", "-m", action="store_true", help="sweep over lists of values")
    options.add_config_dir(parser)
    parser.add_argument("--cfg", "-c", choices=["job"], help="print the settings, and stop")
    parser.add_argument("--resolve", action="store_true", help="as in Hydra; --cfg always resolves")
    listed = (f"  {group + '=':12}{', '.join(choices(group))}" for group in GROUPS)
    parser.epilog = "\n".join(["choices:", *listed, EXAMPLES])


def main(args: Namespace) -> int:
    with importing():
        from attnlab.runs.compose import Composer

        composer = Composer(args.config_dir)
        sweep = args.multirun or "hydra.mode=MULTIRUN" in args.overrides
        config = composer.compose(args.overrides, sweep)
    if args.cfg:
        settings = composer.settings(config)
        del settings["record"]
        say(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).rstrip())
        return 0
    if sweep or str(config.hydra.mode) == "RunMode.MULTIRUN":
        launcher = [line for line in args.overrides if re.match(r"\+*hydra[./]launcher", line)]
        return close_sweep(Sweep(composer, config).run(), launcher)
    return _train_one(
        composer.settings(config), *composer.folder(config, "hydra.run.dir"), args.config_dir
    )


def _train_one(settings: dict[str, Any], path: Path, named: bool, config_dir: Path | None) -> int:
    with importing():
        from attnlab.runs import files, ranks
        from attnlab.runs.fit import train
        from attnlab.runs.folder import RunFolder
        from attnlab.runs.preflight import plan

    def create() -> Path:
        if named:
            files.refuse_taken(path, "hydra.run.dir")
        checked = plan(settings, config_dir)
        held.enter_context(signals.listening())  # from here on there is a run to keep
        return checked.store(held.enter_context(files.claim(path, named, "hydra.run.dir"))).path

    with ExitStack() as held:
        if ranks.is_rank():
            held.enter_context(signals.listening())
        ranks.join(settings)
        folder = RunFolder(ranks.on_first(create))
        summary = train(folder)
    return close_run(folder, summary) if ranks.is_first() else ranks.exit_code(summary)
