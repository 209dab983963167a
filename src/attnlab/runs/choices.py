"""Where the config files are, and which choices they offer. Needs neither Hydra nor torch."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout keeps it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
GROUPS = ("model", "data", "attention", "precision", "optimizer", "callbacks", "experiment")


def choices(group: str, config_dir: Path | None = None) -> list[str]:
    folders = [CONF, config_dir] if config_dir else [CONF]
    return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})
