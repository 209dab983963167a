import os
from pathlib import Path

import pytest
from harness import refused, run


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("model.dimm=64", "Did you mean model.dim?"),
        ("+model.dimm=64", "Did you mean model.dim?"),
        ("++optimizer.lrr=1", "Did you mean optimizer.lr?"),
        ("+trainer.max_step=1", "Did you mean trainer.max_steps?"),
        ("+callbacks.grades.x=1", "Unknown setting callbacks.grades.x"),
        ("+schedule.warm_up=1", "Did you mean schedule.warmup?"),
        ("+sede=1", "Did you mean seed?"),
        ("modle=tiny", "Did you mean model?"),
        ("modle.dim=8", "Did you mean model.dim?"),
        ("lr=1", "Did you mean optimizer.lr?"),
        ("model=tinny", "Did you mean tiny?"),
        ("attention=flash", "compile, hand, sdpa"),
        ("model=backbone model.positions=rop", "Did you mean rope?"),
        ("model.dim=wide", "model.dim=wide"),
        ("model.dim=true", "model.dim"),
        ("trainer.max_steps=1.5", "whole number"),
        ("trainer.max_steps=-1", "trainer.max_steps=-1"),
        ("trainer.precision=8", "trainer.precision"),
        ("optimizer.lr=-1", "optimizer.lr=-1"),
        ("optimizer.lr=nan", "optimizer.lr"),
        ("optimizer.betas=[0.9]", "a list of 2"),
        ("data.batch_size=0", "data.batch_size=0"),
        ("seed=null", "seed=null"),
        ("model.heads=3", "1, 2, 4, 8, 16, 32"),
        ("model=backbone model.dim=12 model.positions=rope", "even head size"),
        ("model=tiny data.seq_len=33", "32 learned positions"),
        ("model=findmax data=successor", "model=findmax data=max"),
        ("model=tiny data=mqar data.pairs=9", "data.seq_len=32 is too small"),
        ("model=tiny data=text", "data.path is not set"),
        ("attention=hand data.seq_len=100000", "What would fit: data.seq_len="),
        ("model=tiny attention=sdpa model.max_len=50000 data.seq_len=50000 model.dim=4", "GiB"),
        ("model=backbone model.dim=1000000", "parameters and needs about"),
        ("data.batch_size=1e9", "data.batch_size="),
        ("experiment=mqar model=tiny", "experiment=mqar sets options"),
        ("experiment=mqar target.value=99", "from 0 to 1"),
        ("+trainer._target_=lightning.Trainer", "would be ignored"),
        ("attention=mine", "--config-dir"),
        ("target.metric=val/accuracy", "not measured"),
        ("trainer.accelerator=gpu", "trainer.accelerator=cpu"),
        ("trainer.num_nodes=2", "torchrun"),
        ("seed=1,2", "-m"),
        ("seed", "KEY=VALUE"),
        ("objective=a=é", "\"objective='a=é'\""),
        ("~seed", "seed is not set"),
        ("model._target_=nowhere.Model", "cannot load nowhere.Model"),
        ("--config-dir nowhere", "no folder nowhere"),
        (f"hydra.run.dir={os.devnull}/run", "hydra.run.dir"),
        ("-m seed=0,1 model.heads=1,3", "model.heads"),
        ("-m seed=range(1000000000)", "at most 10,000 jobs"),
        ("-m seed=range(0)", "no jobs"),
    ],
)
def test_is_refused_before_anything_is_written(overrides, words):
    assert words in refused("train", *overrides.split())
    assert not list(Path().iterdir())


def test_compiling_without_a_compiler():
    outcome = run(
        "train",
        "attention=compile",
        "trainer.accelerator=cpu",
        env=os.environ | {"CXX": "no-such-compiler"},
        code=2,
    )
    assert "C++ compiler" in outcome.err and len(outcome.err.splitlines()) == 1


@pytest.mark.parametrize("command", ["resume", "eval", "inspect", "generate --prompt a"])
@pytest.mark.parametrize("folder", [".", "nowhere", "https://localhost/run"])
def test_a_folder_that_is_no_run(command, folder):
    assert "not a run folder" in refused(*command.split(), folder)


def test_an_unknown_command():
    assert "Did you mean train?" in refused("trian")
