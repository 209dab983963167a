import codecs
import math

import pytest
import torch
from harness import SMALL, STORY, refused

from attnlab.data import Random, Text
from attnlab.data import corpus as corpus_module

TEXT = STORY + "café 日本語 🙂\n" * 3


def tokens(path, **options):
    task = Text(path=str(path), seq_len=8, **options)
    return task.decode([i for part in task.corpus for i in part.tolist()])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_LE, "utf-16-le"),
        (codecs.BOM_BE, "utf-16-be"),
    ],
)
def test_every_usual_way_to_save_gives_the_same_tokens(tmp_path, monkeypatch, ending, mark, codec):
    monkeypatch.setattr(corpus_module, "BLOCK", 45)  # blocks end inside line endings too
    (file := tmp_path / "a.txt").write_bytes(mark + TEXT.replace("\n", ending).encode(codec))
    assert tokens(file) == TEXT


def test_a_folder_is_its_visible_files_in_order(tmp_path):
    for name, text in {
        "b/c.txt": "second",
        "a.txt": STORY,
        ".git/x": "\0",
        ".DS_Store": "\0",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert tokens(tmp_path) == STORY + "second"


def test_another_encoding_is_read_once_it_is_named(tmp_path):
    (file := tmp_path / "a.txt").write_bytes(("café " * 20).encode("cp1252"))
    assert tokens(file, encoding="cp1252") == "café " * 20


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\x00\x01\x02" * 500, "binary"),
        (b"short", "too short"),
        ("café ".encode("cp1252") * 99, "data.encoding"),
        (STORY.encode("utf-16-le"), "data.encoding"),
        (2**30 + 1, "limit is 1 GiB"),
        (None, "no file or folder"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_bad_files_get_a_message(tmp_path, content, words):
    if content is not None:
        with (tmp_path / "a.txt").open("wb") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content)
    assert words in refused("train", *SMALL, "data=text", "data.path=a.txt")
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize("length", [1, 7, 64])
def test_validation_covers_the_last_tenth_once_and_training_never_sees_it(tmp_path, length):
    text = "abc" * 60_000 + "".join(chr(0x100 + i % 997) for i in range(20_000))
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    task = Text(path=str(tmp_path / "a.txt"), seq_len=length)
    batches = [task.val_batch(i) for i in range(task.val_batches())]
    inputs, labels = (torch.cat([batch[i].flatten() for batch in batches]) for i in (0, 1))
    assert task.decode(labels[labels != -100]) == text[-19_999:]
    assert task.decode(inputs[labels != -100]) == text[-20_000:-1]
    x, y, _ = task.sample(2000, Random(0))
    assert torch.equal(y, (x + 1) % 3)


def test_baselines(tmp_path):
    (tmp_path / "a.txt").write_text("aaab" * 10_000)
    baselines = Text(path=str(tmp_path / "a.txt")).baselines()
    assert baselines["chance"]["val/loss"] == pytest.approx(math.log(2))
    assert baselines["frequencies"]["val/loss"] == pytest.approx(0.5623, abs=1e-4)
