"""Go on with a run in its own folder, or with the unfinished jobs of a sweep.

trainer.max_steps=N extends a finished run. Other changes are recorded, or refused.
"""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from attnlab.commands import options
from attnlab.commands.closing import close_run, close_sweep
from attnlab.runs import signals
from attnlab.runs.files import hold
from attnlab.runs.folder import RunFolder, sweep_jobs
from attnlab.runs.overrides import apply_overrides
from attnlab.runs.schema import Settings
from attnlab.runs.startup import importing
from attnlab.runs.user_code import check_trust
from attnlab.terminal import say
lazy from attnlab.runs.checkpoints import read_checkpoint


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run or sweep folder")
    options.add_overrides(parser)
    options.add_trust(parser)


def main(args: Namespace) -> int:
    jobs = sweep_jobs(args.folder)
    return _resume_run(RunFolder(args.folder), args) if jobs is None else _resume_sweep(jobs, args)


def _wanted(folder: RunFolder, overrides: list[str], trust: bool) -> Settings | None:
    """The settings to go on with, or None if nothing is left to do."""
    stored = folder.settings()
    settings = apply_overrides(stored, overrides, "resume")
    if folder.summary().get("status") == "finished" and settings == stored:
        return None
    check_trust(folder, settings, trust)
    return settings


def _resume_run(folder: RunFolder, args: Namespace) -> int:
    if (settings := _wanted(folder, args.overrides, args.trust)) is None:
        read_checkpoint(folder.checkpoint())
        say("This run has finished. To extend it, add trainer.max_steps=N.")
        return close_run(folder, folder.summary())
    with importing():
        from attnlab.runs import ranks
        from attnlab.runs.fit import train
        from attnlab.runs.resume import check_resume, record_resume

    def prepare() -> None:
        held.enter_context(hold(folder.path))
        check_resume(folder, settings)
        record_resume(folder, settings)

    with ExitStack() as held:
        held.enter_context(signals.listening())
        ranks.join(settings)
        ranks.on_first(prepare)
        summary = train(folder)
    return close_run(folder, summary) if ranks.is_first() else ranks.exit_code(summary)


def _resume_sweep(jobs: list[RunFolder], args: Namespace) -> int:
    launcher = [line for line in args.overrides if line.lstrip("+").startswith("hydra")]
    overrides = [line for line in args.overrides if line not in launcher]
    with hold(args.folder):
        left = {job: wanted for job in jobs if (wanted := _wanted(job, overrides, args.trust))}
        if left:
            with importing():
                from attnlab.runs.compose import Composer
                from attnlab.runs.launch import launch, launcher_kind
                from attnlab.runs.resume import check_resume, record_resume
                from attnlab.runs.sweep import share_machine

            composer = Composer()
            config = composer.compose(launcher, sweep=True)
            here = launcher_kind(config) != "other"
            memory = max(check_resume(job, settings, here) for job, settings in left.items())
            workers, gpus = share_machine(config, list(left.values()), memory)
            for job, settings in left.items():
                with hold(job.path):
                    record_resume(job, settings)
            say(f"Resuming {len(left)} of {len(jobs)} jobs in {args.folder}")
            launch(composer, config, args.folder, [job.path.name for job in left], workers, gpus)
    return close_sweep(args.folder, launcher)
