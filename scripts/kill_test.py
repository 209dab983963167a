"""Kill training at random moments, resume it, and compare its weights with an unbroken run's."""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import torch

ATTNLAB = [sys.executable, "-m", "attnlab"]
# Dropout, a schedule and both halves of Muon. It saves at every step, so that kills hit saves too.
RECIPE = [
    *("model=tiny", "model.dim=32", "optimizer=muon", "schedule.shape=cosine", "threads=1"),
    *("trainer.max_steps=150", "trainer.val_check_interval=20", "checkpoint_seconds=0"),
]


def start(*arguments: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*ATTNLAB, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def wait_for_step(process: subprocess.Popen[str], folder: Path, step: int) -> None:
    file = folder / "summary.json"
    while process.poll() is None:
        if file.exists() and json.loads(file.read_text())["step"] >= step:
            return
        time.sleep(0.002)


def stored(folder: Path) -> dict[str, torch.Tensor]:
    """The last weights, after checking that every file is whole."""
    for file in folder.glob("*.json"):
        json.loads(file.read_text())
    checkpoints = {
        f.stem: torch.load(f, weights_only=True) for f in folder.glob("checkpoints/*.ckpt")
    }
    return checkpoints.get("last", {}).get("state_dict", {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, outcomes = random.Random(args.seed), Counter[str]()

    with tempfile.TemporaryDirectory() as scratch:
        folder, began = Path(scratch, "unbroken"), time.monotonic()
        wait_for_step(process := start("train", *RECIPE, f"hydra.run.dir={folder}"), folder, 0)
        starting = time.monotonic() - began
        assert process.wait() == 0, process.communicate()[1]
        wanted = stored(folder)

        for number in range(args.kills):
            folder = Path(scratch, str(number))
            stop = (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)[number % 3]
            process = start("train", *RECIPE, f"hydra.run.dir={folder}")
            if number % 5 == 4:
                time.sleep(rng.uniform(0.7, 1.1) * starting)
            else:
                wait_for_step(process, folder, max(0, rng.randrange(-10, 110)))
                time.sleep(rng.uniform(0, 0.02))  # to anywhere within a step or a save
            process.send_signal(stop)
            errors = process.communicate()[1]
            assert "Traceback" not in errors, errors
            if not (folder / "config.yaml").exists():
                outcomes["not begun"] += 1
                continue
            stored(folder)
            resumed = start("resume", str(folder))
            assert resumed.wait() == 0, resumed.communicate()[1]
            weights = stored(folder)
            assert all(torch.equal(weights[key], wanted[key]) for key in wanted), (number, stop)
            outcomes[f"exact after {stop.name}" if process.returncode else "had finished"] += 1
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items())))


if __name__ == "__main__":
    main()
