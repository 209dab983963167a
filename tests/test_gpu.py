import sys

import pytest
import torch
from harness import ROOT, call, events, run, summary, train

pytestmark = pytest.mark.gpu
GPU = "trainer.accelerator=gpu"
cuda_only = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_the_signature_command(tmp_path):
    run("model=findmax", GPU, program=(sys.executable, ROOT / "scripts/train.py"))
    [result] = (summary(file.parent) for file in tmp_path.rglob("summary.json"))
    assert result["environment"]["device"] != "cpu"
    assert result["metrics"]["val/loss"] < 1e-4


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
@pytest.mark.parametrize(("precision", "ran"), [("bf16", "bf16-mixed"), ("fp16", "16-mixed")])
def test_mixed_precision_trains_with_clipping_and_opens_on_a_cpu(optimizer, precision, ran):
    folder = train(
        "run", "model=tiny", GPU, f"precision={precision}", f"optimizer={optimizer}", steps=200
    )
    assert summary(folder)["environment"]["precision"] == ran
    assert (
        call("eval", folder, "trainer.accelerator=cpu", "--json").json()["metrics"]["val/accuracy"]
        == 1
    )
    call("resume", folder, "trainer.accelerator=cpu", "precision=fp32", "trainer.max_steps=201")


@cuda_only
@pytest.mark.parametrize("recipe", ["model=tiny", "experiment=mqar"])
def test_compiled_runs_learn_and_are_watched(recipe):
    folder = train("run", recipe, GPU, "attention=compile", steps=None)
    assert summary(folder)["metrics"]["val/accuracy"] > 0.99
    assert events(folder).Tags()["images"]


@pytest.mark.parametrize("experiment", ["induction", "copy", "retrieval"])
def test_tasks_make_their_batches_for_a_gpu(experiment):
    assert summary(train("run", f"experiment={experiment}", GPU, steps=20))["status"] == "finished"


@pytest.mark.parametrize("attention", ["hand", "sdpa"])
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_verify(attention, precision):
    assert (
        "FAIL"
        not in call(
            "verify", "model=tiny", GPU, f"attention={attention}", f"precision={precision}"
        ).out
    )
