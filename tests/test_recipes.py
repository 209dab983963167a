"""The recipes reach what their files promise, and the controls fail."""

import pytest
import torch
from harness import call, curve, summary, train

from attnlab import load_run
from attnlab.runs.choices import choices

PROBE = torch.tensor([[0.10, 0.50, 0.20, 0.95, 0.30, 0.05, 0.60, 0.40]])


def scores(*overrides, steps=None):
    return summary(train("run", *overrides, steps=steps))["metrics"]


@pytest.mark.parametrize("seed", range(5))
def test_findmax(seed):
    metrics = scores(f"seed={seed}")
    assert metrics["val/loss"] < 1e-4
    assert metrics["val/on_target"] > 0.8
    assert metrics["val/on_target_uniform"] == pytest.approx(0.125)
    run = load_run("run")
    assert run.attention(PROBE)[0, 0, 0, :, 3].min() >= 0.99
    assert (run.model(PROBE) - 0.95).abs().max() < 0.02


def test_tiny():
    assert scores("model=tiny")["val/accuracy"] == 1
    losses = curve("run", "train/loss")
    assert 4 < losses[0][1] < 4.6 and losses[-1][1] < 0.006


@pytest.mark.parametrize("task", ["induction", "mqar"])
def test_the_heads_that_solve_a_task_are_named_and_needed(task):
    assert scores(f"experiment={task}")["val/accuracy"] >= 0.99
    found = call("inspect", "run", "--json").json()
    assert found["working_heads"] == ["layer1_head0"]
    assert found["findings"][1].startswith("layer0_head0: ")
    assert found["score_without_working_heads"] < 0.3


def test_one_layer_does_not_solve_induction():
    assert scores("experiment=induction", "model.depth=1")["val/accuracy"] < 0.2


def test_uniform_attention_does_not_solve_mqar():
    assert scores("experiment=mqar", "model.scale=zero")["val/accuracy"] < 1 / 4 + 0.05


@pytest.mark.parametrize("experiment", choices("experiment"))
def test_every_experiment_trains(experiment, story):
    text = (f"data.path={story}", "data.batch_size=2", "compile=false")
    metrics = scores(f"experiment={experiment}", *text * experiment.startswith("text"), steps=3)
    assert 0 < metrics["val/loss"] < 1.2 * summary("run")["baselines"]["chance"]["val/loss"]
