"""The run folder. docs/guarantees.md describes its files."""

from pathlib import Path
from typing import Any

import yaml

from attnlab.errors import UsageError
from attnlab.runs.files import is_held, read_json, to_json, write_whole
from attnlab.runs.schema import Settings, check_schema

FORMAT = 1
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def __str__(self) -> str:
        return str(self.path)

    def create(self, settings: Settings, sources: dict[str, bytes], task: dict[str, Any]) -> None:
        """Store all that is needed to start. config.yaml comes last, and makes this a run."""
        for name, code in sources.items():
            (file := self.path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, code)
        if task:
            write_whole(self.path / "task.json", to_json(task))
        self.write_settings(settings)

    def settings(self) -> Settings:
        file = self.path / "config.yaml"
        if not file.is_file():
            sweep = (self.path / "sweep.json").exists()
            cause = "it has no config.yaml" if self.path.exists() else "it does not exist"
            raise UsageError(
                f"{self} is a sweep. Give one of the run folders in it."
                if sweep
                else f"{self} is not a run folder: {cause}. Give the folder that training printed."
            )
        try:
            settings = yaml.load(file.read_bytes(), LOADER)
        except yaml.YAMLError:
            settings = None
        if not isinstance(settings, dict) or "format" not in settings:
            raise UsageError(f"{file} is damaged, or is not a run's. Restore it from a copy.")
        check_format(settings.pop("format"), file)
        check_schema(settings)
        self.summary()
        return settings

    def write_settings(self, settings: Settings) -> None:
        text = yaml.safe_dump({"format": FORMAT} | settings, sort_keys=False, allow_unicode=True)
        write_whole(self.path / "config.yaml", text)

    def summary(self) -> dict[str, Any]:
        """Empty for a run that has not begun."""
        summary = read_json(file := self.path / "summary.json", {})
        check_format(summary.get("format", FORMAT), file)
        return summary

    def update_summary(self, **fields: Any) -> None:
        blank = {"format": FORMAT, "status": "running", "step": 0, "metrics": {}}
        write_whole(self.path / "summary.json", to_json(blank | self.summary() | fields))

    def status(self) -> str:
        """The summary's, but `pending` before the start, and `interrupted` after a hard kill."""
        status = self.summary().get("status", "pending")
        if status == "running" and not is_held(self.path):
            status = self.summary()["status"]  # it may have ended just now
            return "interrupted" if status == "running" else status
        return status

    def task_state(self) -> dict[str, Any]:
        return read_json(self.path / "task.json", {})

    def history(self) -> list[dict[str, float]]:
        return read_json(self.path / "history.json", [])

    def checkpoint(self, name: str = "last") -> Path:
        return self.path / "checkpoints" / f"{name}.ckpt"


def check_format(number: Any, file: Path) -> None:
    if number != FORMAT:
        raise UsageError(
            f"{file} has run format {number}, and this attnlab reads format {FORMAT}. "
            "Upgrade attnlab to open it."
        )


def sweep_jobs(path: Path) -> list[RunFolder] | None:
    """The runs of a sweep, or None if the folder is not one."""
    if not (file := path / "sweep.json").is_file():
        return None
    listing = read_json(file, {})
    check_format(listing.get("format"), file)
    return [RunFolder(path / Path(name).name) for name in listing["jobs"]]
