"""Set up .venv with the tested versions, if need be, and then do a job in it.

python scripts/bootstrap.py train [overrides]   train; with no overrides, FindMax
python scripts/bootstrap.py test [pytest args]  run the tests
python scripts/bootstrap.py gpu                 run the GPU tests and benchmarks
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
JOBS = {
    "train": [[str(ROOT / "scripts/train.py")]],
    "test": [["-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "4"]],
    "gpu": [["scripts/benchmark.py", "gpu"], ["-m", "pytest", "-q", "-m", "gpu"]],
}


def set_up(extras: str) -> None:
    """Installs again only when the pins, the project file or the checkout's place have changed."""
    wanted = str(ROOT).encode() + b"".join(
        (ROOT / name).read_bytes() for name in ("constraints.txt", "pyproject.toml")
    )
    stamp = VENV / f"installed{extras}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Setting up {VENV}. This takes a few minutes, once.", flush=True)
    # A venv keeps the Python that made it, so one of another version is emptied first.
    config, ours = VENV / "pyvenv.cfg", f"= 3.{sys.version_info.minor}."
    clear = ["--clear"] if config.exists() and ours not in config.read_text() else []
    if subprocess.call([sys.executable, "-m", "venv", *clear, str(VENV)]):
        sys.exit("This Python cannot make a venv. On Debian or Ubuntu, install python3-venv.")
    install = ["-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", f".{extras}"]
    if subprocess.call([str(PYTHON), *install], cwd=ROOT):
        sys.exit("The install failed; pip's message is above. Run this command again to retry.")
    stamp.write_bytes(wanted)


def main(job: str = "", *arguments: str) -> None:
    if job not in JOBS:
        sys.exit(__doc__)
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit(f"This is Python {sys.version.split()[0]}. Run this with Python 3.15 or later.")
    set_up("" if job == "train" else "[dev]")
    if job != "train":
        os.chdir(ROOT)
    *first, last = ([str(PYTHON), *command] for command in JOBS[job])
    for command in first:
        if code := subprocess.call(command):
            sys.exit(code)
    if os.name == "nt":
        sys.exit(subprocess.call([*last, *arguments]))
    os.execv(PYTHON, [*last, *arguments])  # so that Ctrl-C and SIGTERM reach the job itself


if __name__ == "__main__":
    main(*sys.argv[1:])
