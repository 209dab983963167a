import json
import resource
import signal
import sys
from pathlib import Path

import pytest
import torch
from harness import (
    NOISY,
    ROOT,
    SMALL,
    call,
    checkpoint,
    config,
    curve,
    events,
    finish,
    refused,
    run,
    same_weights,
    start,
    summary,
    train,
    wait_for,
)

from attnlab.runs import signals
from attnlab.runs.keeper import Keeper

LONG = (*NOISY, "trainer.max_steps=600", "trainer.val_check_interval=50", "trainer.accelerator=cpu")


def history(folder):
    return [row | {"seconds": 0} for row in json.loads(Path(folder, "history.json").read_text())]


def assert_unbroken(folder, unbroken):
    assert same_weights(folder, unbroken) and same_weights(folder, unbroken, "best")
    assert summary(folder)["metrics"] == summary(unbroken)["metrics"]
    assert history(folder) == history(unbroken)
    for tag in ("train/loss", "train/lr", "grad_norm/total", "val/loss"):
        assert curve(folder, tag) == curve(unbroken, tag)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_exactly(stop):
    saving = ["checkpoint_seconds=0.1"] * (stop == signal.SIGKILL)
    process = start("train", *LONG, *saving, "hydra.run.dir=run")
    wait_for(Path("run/checkpoints/best.ckpt").exists, process)
    process.send_signal(stop)
    outcome = finish(process, -stop if stop == signal.SIGKILL else 128 + stop)
    if stop != signal.SIGKILL:
        assert "attnlab resume run" in outcome.out and not outcome.err
        assert summary("run")["status"] == "interrupted"
        assert 50 <= summary("run")["step"] == checkpoint("run")["global_step"] < 600
        assert call("eval", "run", "--json").json()["metrics"] == pytest.approx(
            summary("run")["metrics"]
        )
    with next(Path("run").glob("events.*")).open("ab") as file:
        file.write(b"\x40\0\0\0\0\0\0\0 a record torn by a power cut")
    call("resume", Path("run").rename("moved"))
    assert_unbroken("moved", train("unbroken", *LONG, steps=None))


@pytest.mark.parametrize("step", [1, 5, 6, 10])
@pytest.mark.parametrize("crash", [False, True])
def test_resuming_next_to_a_validation(monkeypatch, step, crash):
    """Stop, or die just after saving, at exact steps that no real signal could be aimed at."""
    options = (
        "model.positions=rope",
        "model.dropout=0.2",
        "optimizer=muon",
        "schedule.shape=linear",
    )
    recipe = (
        *SMALL,
        *options,
        "trainer.accumulate_grad_batches=2",
        "trainer.val_check_interval=5",
        "trainer.log_every_n_steps=1",
    )
    save = Keeper._save

    def save_then_stop(self, trainer):
        save(self, trainer)
        if self.step == step:
            if crash:
                raise RuntimeError("crash")
            signals.received.append(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(Keeper, "_save", save_then_stop)
        code = 1 if crash else 0 if step == 10 else 143
        call(
            "train",
            *recipe,
            "trainer.max_steps=10",
            "checkpoint_seconds=0",
            "hydra.run.dir=run",
            code=code,
        )
    call("resume", "run")
    assert_unbroken("run", train("unbroken", *recipe, steps=10))


def test_random_kills():
    assert (
        "exact after SIGKILL"
        in run("--kills", "2", program=(sys.executable, ROOT / "scripts/kill_test.py")).out
    )


def test_a_run_has_one_writer():
    process = start("train", "trainer.max_steps=1e6", "hydra.run.dir=run")
    wait_for(Path("run/checkpoints/last.ckpt").exists, process)
    message = refused("resume", "run", "optimizer.lr=1")
    status = call("report", "run", "--json").json()["unfinished"][0]["status"]
    process.terminate()
    finish(process, 143)
    assert "in use" in message and status == "running"
    assert config("run")["optimizer"]["lr"] == 3e-3


def test_a_failed_save_is_loud_and_loses_nothing():
    recipe = ("model=tiny", "callbacks=none", "trainer.accelerator=cpu")
    folder = train("run", *recipe)
    before = (folder / "checkpoints/last.ckpt").read_bytes()

    def fill_disk():  # writes past this size fail, as they do on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)

    message = run("resume", folder, "trainer.max_steps=6", preexec_fn=fill_disk, code=1).err
    assert "Could not write" in message and "last.ckpt" in message and "Traceback" not in message
    assert (folder / "checkpoints/last.ckpt").read_bytes() == before
    assert (summary(folder)["status"], summary(folder)["step"]) == ("failed", 3)
    call("resume", folder)
    assert same_weights(folder, train("unbroken", *recipe, steps=6))


def test_extending_recomputes_the_schedule_and_records_changes():
    folder = train("run", "schedule.shape=linear", "trainer.log_every_n_steps=1", steps=2)
    assert "has finished" in call("resume", folder).out
    call("resume", folder, "trainer.max_steps=4", "optimizer.lr=0.1")
    assert [rate for _, rate in curve(folder, "train/lr")] == pytest.approx(
        [3e-3, 1.5e-3, 0.05, 0.025]
    )
    changed = {"optimizer.lr": 0.1, "trainer.max_steps": 4}
    assert config(folder)["record"]["changes"] == [{"step": 2, "settings": changed}]
    assert [image.step for image in events(folder).Images("attention/layer0_head0")] == [0, 2, 4]


def test_new_optimizer_settings_take_effect():
    folder = train("run")
    before = checkpoint(folder)["state_dict"]
    call("resume", folder, "trainer.max_steps=5", "optimizer.lr=0", "optimizer.betas=[0.5,0.6]")
    assert all(torch.equal(w, before[key]) for key, w in checkpoint(folder)["state_dict"].items())
    assert list(checkpoint(folder)["optimizer_states"][0]["param_groups"][0]["betas"]) == [0.5, 0.6]


def test_extending_a_run_that_met_its_target():
    folder = train(
        "run", "target.stop=true", "target.value=9", "trainer.val_check_interval=2", steps=99
    )
    assert summary(folder)["step"] == 2
    call("resume", folder, "trainer.max_steps=7")
    assert summary(folder)["step"] == 7


def test_resuming_remembers_the_best_score():
    folder = train("run", steps=50)
    call("resume", folder, "trainer.max_steps=52", "optimizer.lr=1")
    assert (checkpoint(folder, "best")["global_step"], checkpoint(folder)["global_step"]) == (
        50,
        52,
    )


def test_overrides_that_cannot_apply_are_refused():
    before = config(folder := train("run"))
    for override, words in {
        "model.dim=8": "cannot change",
        "seed=1": "cannot change",
        "optimizer=muon": "cannot change",
        "data.seq_len=4": "cannot change",
        "hydra.run.dir=x": "cannot change",
        "+optimizer.lrr=1": "Did you mean optimizer.lr?",
        "trainer.max_steps=2": "behind the run",
        "optimizer.lr=0.1": "no change can take effect",
    }.items():
        assert words in refused("resume", folder, override)
    assert config(folder) == before


@pytest.mark.parametrize("keep", [None, 0, 0.5])
def test_a_missing_or_truncated_checkpoint(keep):
    file = train("run") / "checkpoints/last.ckpt"
    content = file.read_bytes()
    file.unlink() if keep is None else file.write_bytes(content[: int(len(content) * keep)])
    for command in ("eval run", "resume run", "resume run trainer.max_steps=9"):
        assert "last.ckpt is " in refused(*command.split())
