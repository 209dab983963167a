"""Check that a stored run can go on, and record what the user changed."""

from attnlab.errors import UsageError
from attnlab.runs import build
from attnlab.runs.checkpoints import read_checkpoint
from attnlab.runs.folder import RunFolder
from attnlab.runs.preflight import preflight
from attnlab.runs.schema import Settings, flatten
from attnlab.runs.target import first_solved
from attnlab.runs.user_code import stored_code


def check_resume(folder: RunFolder, settings: Settings, here: bool = True) -> float:
    """`settings` are the stored ones with any overrides. Returns the bytes that a step needs."""
    stored, summary, step = folder.settings(), folder.summary(), 0
    if folder.checkpoint().exists() or summary.get("step"):
        step = read_checkpoint(folder.checkpoint())["global_step"]
    if (wanted := settings["trainer"]["max_steps"]) < step:
        raise UsageError(
            f"trainer.max_steps={wanted} is behind the run, at step {step}. Give more."
        )
    target = settings["target"]
    finished = summary.get("status") == "finished"
    if (
        finished
        and wanted != stored["trainer"]["max_steps"]
        and target["stop"]
        and first_solved(folder.history(), target)
    ):
        target["stop"] = False  # it is met already, and more steps were asked for
    if finished and wanted == step:
        raise UsageError(
            f"The run finished at step {step}, so no change can take effect. "
            "To extend it, add a larger trainer.max_steps."
        )

    with stored_code(folder, settings):
        memory = preflight(settings, build.build_task(settings, folder.task_state()), here)
    before = flatten(stored)
    changed = {
        key: value
        for key, value in flatten(settings).items()
        if value != before.get(key) and not key.startswith("record.")
    }
    if changed:
        settings["record"]["changes"].append({"step": step, "settings": changed})
    return memory


def record_resume(folder: RunFolder, settings: Settings) -> None:
    # In this order, a crash in between cannot leave a longer run marked as finished.
    if folder.summary():
        folder.update_summary(status="interrupted", error=None)
    folder.write_settings(settings)
