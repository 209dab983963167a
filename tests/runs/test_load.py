import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from harness import ROOT, call, checkpoint, config, refused, summary, train

from attnlab import load_run


def edit_config(folder, change):
    change(settings := config(folder))
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))


@pytest.mark.parametrize(
    ("model", "x", "outputs", "maps"),
    [
        ("findmax", torch.rand(2, 5), (2, 5), (1, 2, 1, 5, 5)),
        ("tiny", torch.ones(2, 5, dtype=torch.long), (2, 5, 64), (1, 2, 4, 5, 5)),
        ("pool", torch.rand(2, 5, 11), (2, 10), (1, 2, 1, 1, 5)),
    ],
)
def test_a_loaded_run_is_a_plain_model(model, x, outputs, maps):
    folder, state = train("run", f"model={model}"), torch.get_rng_state()
    loaded = load_run(folder)
    assert torch.equal(state, torch.get_rng_state())
    assert not loaded.model.training
    assert (loaded.model(x).shape, loaded.attention(x).shape) == (outputs, maps)


def test_a_run_from_gpus_opens_on_a_cpu():
    edit_config(
        folder := train("run"), lambda c: c["trainer"].update(accelerator="gpu", devices=[2, 3])
    )
    call("eval", folder)
    call("resume", folder, "trainer.accelerator=cpu", "trainer.devices=1", "trainer.max_steps=4")


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/stored").glob("format*")), ids=lambda path: path.name
)
def test_stored_runs_keep_opening(stored):
    folder = shutil.copytree(stored, Path("run"))
    assert call("eval", folder, "--json").json()["metrics"] == pytest.approx(
        summary(stored)["metrics"], rel=1e-3
    )
    call("inspect", folder)
    call("report", folder)
    call("resume", folder, "trainer.max_steps=50")
    assert summary(folder)["step"] == 50
    began = summary(stored)["environment"] | {"until_step": summary(stored)["step"]}
    call("resume", folder, "trainer.max_steps=51")
    assert summary(folder)["earlier_environments"] == [began]


def test_a_newer_format_is_refused():
    (train("run") / "summary.json").write_text(json.dumps(summary("run") | {"format": 2}))
    assert "Upgrade attnlab" in refused("eval", "run")


TOUCH = {"_target_": "os.mkdir", "path": "ran"}


@pytest.mark.parametrize(
    "change",
    [
        lambda c: c.update(model=TOUCH),
        lambda c: c["model"].update(dim=TOUCH),
        lambda c: c["callbacks"].update(extra=TOUCH),
        lambda c: c["optimizer"].update(betas=[TOUCH, 0.9]),
        lambda c: c["attention"]["kernel"].update(_target_="attnlab.runs.files.os.getcwd"),
    ],
)
def test_outside_code_needs_trust(change):
    edit_config(folder := train("run"), change)
    for command in ("eval", "inspect", "resume trainer.max_steps=9", "generate --prompt a"):
        name, *rest = command.split()
        assert "--trust" in refused(name, folder, *rest)
    with pytest.raises(ValueError, match="trust=True"):
        load_run(folder)
    assert not Path("ran").exists()


def test_stored_interpolations_are_never_resolved(monkeypatch):
    monkeypatch.setenv("SECRET", "32")
    edit_config(
        folder := train("run"), lambda c: c["model"].update(dim="${oc.decode:${oc.env:SECRET}}")
    )
    assert "oc.env:SECRET" in refused("eval", folder, "attention=sdpa")


def test_a_checkpoint_cannot_run_code():
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    torch.save(
        checkpoint(folder := train("run")) | {"extra": Payload()}, "run/checkpoints/last.ckpt"
    )
    for command in (["eval", folder], ["resume", folder, "trainer.max_steps=9"]):
        assert "more than tensors" in refused(*command)
    assert not Path("ran").exists()
