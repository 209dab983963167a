"""Ways to run attnlab and to read what it leaves behind."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from attnlab.commands.main import main
from attnlab.runs import signals

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ("--config-dir", ROOT / "examples")
SMALL = ("model=backbone", "model.dim=16", "model.heads=2", "model.depth=2", "data.batch_size=4")
# Dropout and a schedule, so that an inexact resume cannot pass.
NOISY = ("model=tiny", "model.dim=16", "data.batch_size=4", "schedule.shape=cosine")
STORY = "the quick brown fox jumps over the lazy dog.\npack my box with five dozen jugs!\n" * 30


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def call(*arguments, code=0):
    """The command line, in this process, which saves seconds of imports."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            returned = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            returned = exit.code
    signals.received.clear()
    assert returned == code, out.getvalue() + err.getvalue()
    return Outcome(returned, out.getvalue(), err.getvalue())


def start(*arguments, program=(sys.executable, "-m", "attnlab"), **options):
    """The command line, in a process and a process group of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*program, *map(str, arguments)], start_new_session=True, **pipes, **options
    )


def finish(process, code=0):
    try:
        out, err = process.communicate(timeout=240)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 9)
        raise
    assert code is None or process.returncode == code, out + err
    return Outcome(process.returncode, out, err)


def run(*arguments, code=0, **options):
    return finish(start(*arguments, **options), code)


def train(folder, *overrides, steps=3):
    length = [f"trainer.max_steps={steps}"] if steps else []
    call("train", *length, *overrides, f"hydra.run.dir={folder}")
    return Path(folder)


def refused(*arguments):
    """The message for bad input, which must be short."""
    message = call(*arguments, code=2).err
    assert "Traceback" not in message
    assert len(message.splitlines()) <= 6
    return message


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.005)


def summary(folder):
    file = Path(folder, "summary.json")
    return json.loads(file.read_text()) if file.exists() else {}


def config(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


def checkpoint(folder, name="last"):
    return torch.load(Path(folder, "checkpoints", f"{name}.ckpt"), weights_only=True)


def same_weights(a, b, name="last"):
    first, second = (checkpoint(folder, name)["state_dict"] for folder in (a, b))
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def events(folder):
    return EventAccumulator(str(folder), {"scalars": 0, "images": 0}).Reload()


def curve(folder, tag):
    return [(event.step, event.value) for event in events(folder).Scalars(tag)]


def own_kernel(folder, body, name="mine"):
    """Write a user's kernel whose forward is `body`. Returns the arguments that choose it."""
    (folder / "attention").mkdir(parents=True, exist_ok=True)
    (folder / "attention" / f"{name}.yaml").write_text(f"kernel:\n  _target_: {name}.Kernel\n")
    (folder / f"{name}.py").write_text(
        "import os, torch\nfrom attnlab import attention\n\n"
        "class Kernel(torch.nn.Module):\n"
        "    calls = 0\n"
        "    def forward(self, q, k, v, mask=None, causal=False, dropout=0.0, bias=None):\n"
        "        self.calls += 1\n" + "".join(f"        {line}\n" for line in body.splitlines())
    )
    return "--config-dir", folder, f"attention={name}"
