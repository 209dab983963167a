import math
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from harness import (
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
)

from attnlab import load_run
from attnlab.runs.choices import GROUPS, choices

MODELS = {
    "findmax": ["model=findmax"],
    "tiny": ["model=tiny", "model.dim=16"],
    "pool": ["model=pool"],
    "backbone": [*SMALL, "model.depth=1", "data.seq_len=8"],
}


def test_the_default_run_is_quiet_and_complete(tmp_path):
    outcome = run(
        program=(sys.executable, ROOT / "scripts/train.py"), env=os.environ | {"PYTHONWARNINGS": ""}
    )
    [folder] = (file.parent for file in Path("outputs").rglob("summary.json"))
    lines = outcome.out.splitlines()
    assert not outcome.err
    assert lines[0].startswith("Training findmax (4,321 parameters) on max")
    assert len(lines) <= 19 and "\r" not in outcome.out and "\x1b" not in outcome.out
    assert "0.009877" in outcome.out and f"attnlab inspect {folder}" in outcome.out
    result = summary(folder)
    assert (result["format"], result["status"], result["step"]) == (1, "finished", 1501)
    assert set(result["environment"]) == {"versions", "device", "threads", "precision", "commit"}
    assert (folder / "train.log").read_text()
    assert "${" not in (folder / "config.yaml").read_text()
    assert (
        checkpoint(folder, "best")["global_step"]
        == min(curve(folder, "val/loss"), key=lambda p: p[1])[0]
    )
    assert call("eval", folder, "--json").json()["metrics"] == pytest.approx(
        result["metrics"], rel=1e-3
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("attention", ["hand", "sdpa"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_every_model_trains_on_every_kernel_and_precision(model, attention, precision):
    folder = train(
        "run",
        *MODELS[model],
        f"attention={attention}",
        f"precision={precision}",
        "optimizer.lr=1e-2",
        "trainer.val_check_interval=2",
        steps=30,
    )
    losses = curve(folder, "val/loss")
    assert losses[-1][1] < losses[0][1]
    assert precision[2:] in summary(folder)["environment"]["precision"]
    assert events(folder).Tags()["images"]


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("model", "precision"),
    [("findmax", "fp32"), ("tiny", "fp32"), ("pool", "bf16"), ("backbone", "bf16")],
)
def test_compiled_runs_are_compiled_watched_and_portable(model, precision):
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    folder = train("run", *MODELS[model], "attention=compile", f"precision={precision}")
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == graphs + 1
    assert [image.step for image in events(folder).Images("attention/layer0_head0")] == [0, 3]
    assert not any("_orig_mod" in key for key in checkpoint(folder)["state_dict"])
    loss = call("eval", folder, "attention=hand", "precision=fp32", "--json").json()["metrics"][
        "val/loss"
    ]
    assert loss == pytest.approx(summary(folder)["metrics"]["val/loss"], rel=0.02)
    call("resume", folder, "attention=hand", "trainer.max_steps=4")


@pytest.mark.parametrize("optimizer", choices("optimizer"))
@pytest.mark.parametrize(
    ("asked", "ran"),
    [("auto", "32-true"), ("fp32", "32-true"), ("bf16", "bf16-mixed"), ("fp16", "bf16-mixed")],
)
def test_every_precision_and_optimizer_trains_with_clipping(optimizer, asked, ran):
    folder = train("run", *MODELS["tiny"], f"optimizer={optimizer}", f"precision={asked}")
    assert summary(folder)["environment"]["precision"] == ran
    assert not torch.equal(
        *(checkpoint(folder, n)["state_dict"]["model.head.weight"] for n in ("first", "last"))
    )


@pytest.mark.parametrize(("native", "ran"), [(True, "bf16-mixed"), (False, "32-true")])
def test_auto_takes_bf16_only_where_the_hardware_has_it(monkeypatch, native, ran):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    folder = train("run", "model=backbone", "model.depth=1", "data.seq_len=2", steps=1)
    assert summary(folder)["environment"]["precision"] == ran


@pytest.mark.parametrize("data", sorted(set(choices("data")) - {"retrieval"}))
def test_the_backbone_trains_on_every_sequence_task(data, story):
    path = [f"data.path={story}"] * (data == "text")
    result = summary(train("run", *SMALL, f"data={data}", *path))
    assert math.isfinite(result["metrics"]["val/loss"]) and result["baselines"]["chance"]
    assert ("val/on_target" in result["metrics"]) == (data not in ("successor", "text"))


def test_scores_are_shares_of_all_labelled_positions():
    loaded = load_run(train("run", *SMALL, "data=induction", "data.vocab_size=8", steps=10))
    batches = [loaded.task.val_batch(i) for i in range(loaded.task.val_batches())]
    x, labels = (torch.cat([batch[i] for batch in batches]) for i in (0, 1))
    logits, labels = loaded.model(x)[labels != -100], labels[labels != -100]
    assert loaded.summary["metrics"]["val/accuracy"] == pytest.approx(
        (logits.argmax(1) == labels).float().mean().item()
    )
    assert loaded.summary["metrics"]["val/loss"] == pytest.approx(
        torch.nn.functional.cross_entropy(logits, labels).item(), rel=1e-5
    )


def test_every_seed_is_honoured():
    a, b, c = (
        train(name, *MODELS["tiny"], f"seed={seed}")
        for name, seed in zip("abc", (0, 0, 1), strict=True)
    )
    assert same_weights(a, b)
    assert not same_weights(a, c, "first")


def test_a_diverged_run_fails_and_keeps_its_last_good_checkpoint():
    message = call("train", "optimizer.lr=1e12", "hydra.run.dir=run", code=1).err
    assert "diverged at step 2" in message
    assert (summary("run")["status"], summary("run")["step"]) == ("failed", 0)
    assert all(w.isfinite().all() for w in checkpoint("run")["state_dict"].values())
    call("resume", "run", "optimizer.lr=1e-3", "trainer.max_steps=5")


def test_stopping_at_a_target():
    folder = train(
        "run", "target.stop=true", "target.value=5e-3", "trainer.val_check_interval=5", steps="1e4"
    )
    *earlier, (step, loss) = curve(folder, "val/loss")
    assert loss <= 5e-3 < min(value for _, value in earlier)
    assert (summary(folder)["status"], summary(folder)["step"]) == ("finished", step)
    assert repr(config(folder)["trainer"]["max_steps"]) == "10000"


def test_runs_that_start_together_get_a_folder_each():
    shutil.copytree(ROOT / "examples", "conf")
    Path("conf/experiment").mkdir()
    Path("conf/experiment/same.yaml").write_text(
        "# @package _global_\nhydra: {run: {dir: outputs/same}}"
    )
    arguments = ("train", "--config-dir", "conf", "experiment=same", "trainer.max_steps=1")
    others = [start(*arguments) for _ in range(2)]
    call(*arguments)
    for process in others:
        finish(process)
    assert sorted(path.name for path in Path("outputs").iterdir()) == ["same", "same-2", "same-3"]


def test_a_run_is_never_overwritten():
    folder = train("run")
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    for arguments in (["hydra.run.dir=run"], ["-m", "seed=1,2", "hydra.sweep.dir=run"]):
        assert "never overwritten" in refused("train", *arguments)
    assert all(file.read_bytes() == content for file, content in before.items())


def test_awkward_paths_work_as_typed(story):
    odd = Path("a=b, café [1] 'x'")
    odd.mkdir()
    folder = train(odd / "run", *SMALL, "data=text", f"data.path={story.rename(odd / 'é=1,2.txt')}")
    call("resume", folder, "trainer.max_steps=4")
    assert summary(folder)["step"] == 4


@pytest.mark.parametrize(
    "arguments", [["--help"], ["train", "--help"], ["train", "model.dimm=1"], ["report", "."]]
)
def test_help_errors_and_reports_do_not_import_torch(arguments):
    outcome = run(
        *arguments, program=(sys.executable, "-X", "importtime", "-m", "attnlab"), code=None
    )
    assert "attnlab.commands" in outcome.err
    assert " torch\n" not in outcome.err


def test_help_lists_every_choice():
    text = call("train", "--help").out
    assert all(choice in text for group in GROUPS for choice in choices(group))


def test_either_folder_setting_is_honoured():
    call("train", "trainer.max_steps=1", "hydra.sweep.dir=one")
    call("train", "-m", "trainer.max_steps=1", "hydra/launcher=basic", "hydra.run.dir=many")
    assert summary("one")["step"] == 1
    assert Path("many/sweep.json").exists()
