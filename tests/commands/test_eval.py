import shutil

import pytest
import torch
from harness import SMALL, STORY, call, refused, summary, train

from attnlab import load_run


def test_lengths_give_a_table_json_and_a_plot():
    folder = train("run", *SMALL, "data=mqar", "data.val_size=32", "model.positions=alibi")
    scores = call("eval", folder, "--lengths", "64,1200", "--json").json()["lengths"]
    assert scores["64"] == pytest.approx(summary(folder)["metrics"])
    assert scores["1200"].keys() == scores["64"].keys() and scores["1200"] != scores["64"]
    assert "chance accuracy" in call("eval", folder, "--lengths", "16,32").out
    assert (folder / "lengths.png").read_bytes().startswith(b"\x89PNG")
    assert "cannot have length 8" in refused("eval", folder, "--lengths", "8,64")


def test_learned_positions_do_not_extend():
    folder = train("run", *SMALL)
    for arguments in (["--lengths", "8,65"], ["data.seq_len=65"]):
        assert "rope, alibi, sinusoidal or none" in refused("eval", folder, *arguments)


def test_settings_that_would_change_the_model_are_refused():
    assert "model.dim cannot change" in refused("eval", train("run"), "model.dim=8")


def test_another_text_is_scored_in_the_runs_vocabulary(text_run, tmp_path):
    (tmp_path / "other.txt").write_text(other := "the lazy fox " * 13)
    loaded = load_run(text_run)
    ids = loaded.encode(other[len(other) * 9 // 10 :])
    wanted = torch.nn.functional.cross_entropy(loaded.model(ids[None, :-1])[0], ids[1:]).item()
    scores = call("eval", text_run, "data.path=other.txt", "--json").json()["metrics"]
    assert scores["val/loss"] == pytest.approx(wanted, rel=1e-5)


def test_a_changed_corpus_is_refused_and_a_moved_one_is_not(text_run, story):
    shutil.copy(story, "moved.txt")
    story.write_text(STORY.replace("fox", "fxo", 1))
    assert "has changed" in refused("resume", text_run, "trainer.max_steps=5")
    assert "has changed" in refused("eval", text_run)
    call("resume", text_run, "trainer.max_steps=5", "data.path=moved.txt")
