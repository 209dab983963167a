import shutil
import sys
from pathlib import Path

import pytest
import torch
from harness import (
    EXAMPLES,
    NOISY,
    SMALL,
    call,
    config,
    events,
    own_kernel,
    refused,
    same_weights,
    summary,
    train,
)
from torch.testing import assert_close

from attnlab import load_run

SOFTMAX = "return attention(q, k, v, mask, causal, dropout, bias)[0]"


@pytest.mark.parametrize(
    ("overrides", "steps"),
    [
        ("model=tiny attention=sigmoid", 60),
        ("model=tiny attention=gated", 60),
        ("model=tiny data=reverse", 100),
    ],
)
def test_the_examples_learn(overrides, steps):
    folder = train(
        "run", *EXAMPLES, *overrides.split(), "optimizer.lr=1e-2", "data.seq_len=8", steps=steps
    )
    assert summary(folder)["metrics"]["val/accuracy"] > 0.95
    assert len(events(folder).Tags()["images"]) == 4
    assert len(call("inspect", folder, "--trust", "--json").json()["heads"]) == 4


def test_the_example_model_learns():
    metrics = summary(train("run", *EXAMPLES, "model=bare", "optimizer.lr=1e-2", steps=300))[
        "metrics"
    ]
    assert metrics["val/loss"] < 2e-3 and metrics["val/on_target"] > 0.3


def test_the_sigmoid_maps_are_its_own_weights():
    loaded, x = load_run(train("run", *EXAMPLES, "attention=sigmoid"), trust=True), torch.rand(2, 8)
    layer = loaded.model.attention
    q, k, _ = layer.project(loaded.model.embed(x[..., None]))
    assert layer.heads.kernel.offset.item() != -3  # it has trained
    assert_close(
        loaded.attention(x)[0], torch.sigmoid(q @ k.mT / 32**0.5 + layer.heads.kernel.offset)
    )
    assert 0.1 < loaded.summary["metrics"]["val/on_target"] < 0.15  # graded as shares of each row


def test_an_edit_made_since_changes_nothing(tmp_path):
    kernel = own_kernel(tmp_path / "mine", "q = FACTOR * q\n" + SOFTMAX)
    Path("mine/mine.py").write_text(
        "from helper import FACTOR\n" + Path("mine/mine.py").read_text()
    )
    Path("mine/helper.py").write_text("FACTOR = 3")
    recipe = (*NOISY, "schedule.shape=constant", *kernel)
    unbroken = train("unbroken", *recipe, steps=6)
    assert (
        "inspect run --trust"
        in call("train", *recipe, "trainer.max_steps=3", "hydra.run.dir=run").out
    )
    assert set(config("run")["record"]["sources"]) == {"mine.py", "helper.py"}

    Path("mine/helper.py").write_text("FACTOR = 0")
    edited = train("edited", *recipe, steps=6)
    call("resume", "run", "trainer.max_steps=6", "--trust")
    assert same_weights("run", unbroken) and not same_weights("run", edited)
    assert len(call("report", unbroken, edited, "--json").json()["groups"]) == 2
    x = torch.arange(5)[None]
    assert not torch.equal(
        *(load_run(each, trust=True).attention(x) for each in (unbroken, edited))
    )
    assert "mine" not in sys.modules

    Path("run/source/helper.py").write_text("FACTOR = 0")
    assert "has changed" in refused("eval", "run", "--trust")


def test_a_kernel_is_never_swapped_for_a_softmax():
    folder = train("run", *EXAMPLES, "attention=sigmoid")
    assert "own kernel" in refused("eval", folder, "--trust", "attention=sdpa")


def test_weights_that_cannot_be_read_are_not_drawn(tmp_path):
    kernel = own_kernel(tmp_path / "mine", "v = v.relu()\n" + SOFTMAX)
    assert (
        "not a weighted sum"
        in call("train", *kernel, "trainer.max_steps=2", "hydra.run.dir=run").err
    )
    assert not events("run").Tags()["images"]
    assert "val/on_target" not in summary("run")["metrics"]


@pytest.mark.parametrize(
    ("body", "overrides", "words"),
    [
        ("return attention(q, k, v, mask, causal)", [], "must return one tensor"),
        ("return attention(q, k, v, mask, causal)[0]", ["model.positions=alibi"], "`bias`"),
    ],
)
def test_a_kernel_that_breaks_its_contract_is_refused(tmp_path, body, overrides, words):
    assert words in refused("train", *own_kernel(tmp_path / "mine", body), *SMALL, *overrides)
    assert not Path("outputs").exists()


def test_a_kernel_in_the_wrong_place_is_not_ignored(tmp_path):
    chosen = own_kernel(tmp_path / "mine", "return v")
    Path("mine/attention/mine.yaml").write_text("_target_: mine.Kernel\n")
    for command in ("train", "verify"):
        assert "under `kernel:` or `layer:`" in refused(command, *chosen)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("reverse_task.py", "Batch(x, x.flip(1))", "x, x", "must return an attnlab.data.Batch"),
        ("reverse_task.py", "x.flip(1)", "x + 9", "labels of Reverse must be whole numbers"),
        ("reverse_task.py", "arange(length, device=inputs.device) == ", "", "must return booleans"),
        ("data/reverse.yaml", "seq_len: 16", "", "Add `seq_len:`"),
        ("data/reverse.yaml", "reverse_task", "copy", "Rename your copy.py"),
    ],
)
def test_a_task_that_breaks_its_contract_is_refused(file, old, new, words):
    file = Path(shutil.copytree(EXAMPLES[1], "mine"), file)
    file.write_text(file.read_text().replace(old, new))
    assert words in refused("train", "--config-dir", "mine", *SMALL, "data=reverse")
    assert not Path("outputs").exists()


def test_an_annotation_may_name_what_only_a_type_checker_imports():
    Path("attention").mkdir()
    Path("attention/typed.yaml").write_text(
        "defaults: [hand]\nkernel: {_target_: typed.Typed, sizes: [1], scale: 2}"
    )
    Path("typed.py").write_text(
        "from typing import TYPE_CHECKING\n"
        "from attnlab.nn import Hand\n"
        "if TYPE_CHECKING:\n"
        "    from collections.abc import Sequence\n"
        "class Typed(Hand):\n"
        "    def __init__(self, sizes: Sequence[int], scale: float):\n"
        "        super().__init__()\n"
    )
    typed = ("--config-dir", ".", "attention=typed")
    assert summary(train("run", *typed, steps=1))["status"] == "finished"
    assert "Give a number" in refused("train", *typed, "attention.kernel.scale=big")


def test_helpers_that_are_imported_lazily_are_copied_before_they_are_used(tmp_path):
    mine = tmp_path / "mine"
    kernel = own_kernel(mine, f"if self.calls > 30: first.use()\n{SOFTMAX}")
    with (mine / "mine.py").open("a") as file:
        file.write("lazy import first\nlazy import not_installed\n")
    (mine / "first.py").write_text("lazy from second import use")
    (mine / "second.py").write_text("def use(): pass")
    folder = train("run", *kernel, steps=40)
    assert list(config(folder)["record"]["sources"]) == ["first.py", "mine.py", "second.py"]
    model = load_run(folder, trust=True).model
    assert all(model(torch.rand(1, 8)).isfinite().all() for _ in range(40))
