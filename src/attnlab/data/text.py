import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from attnlab.data.corpus import BLOCK, read_corpus
from attnlab.data.random import Random
from attnlab.data.task import UNLABELLED, Batch, Task, guessing
from attnlab.errors import UsageError

PROBE_LEN = 32


@dataclass(kw_only=True)
class Text(Task):
    """The user's text, by character. The first 90% trains, and all of the last 10% validates."""

    path: str
    encoding: str | None = None

    solved_at = ("val/loss", None)

    def __post_init__(self) -> None:
        self.stored: dict[str, Any] = {}

    @cached_property
    def corpus(self) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        """The training and validation ids. Read on first use, since generating needs neither."""
        vocabulary, ids = read_corpus(Path(self.path), self.encoding)
        split = len(ids) * 9 // 10
        if split <= self.seq_len or len(ids) - split < 2:
            raise UsageError(
                f"data.path: {self.path} is too short, with {len(ids):,} characters. "
                f"data.seq_len={self.seq_len} needs {max(20, (self.seq_len + 2) * 10 // 9):,}. "
                "Give more text, or lower data.seq_len."
            )
        digest = hashlib.sha256(vocabulary.encode())
        digest.update(ids.data)
        self.stored = self.stored or {
            "vocabulary": vocabulary,
            "sha256": digest.hexdigest(),
            "probe": ids[split:][:PROBE_LEN].tolist(),
        }
        if self.stored["sha256"] is None:  # another text, to be scored in the run's vocabulary
            ids = self.encode(vocabulary).numpy().astype(np.int32)[ids]
        elif self.stored["sha256"] != digest.hexdigest():
            raise UsageError(
                f"data.path: the text at {self.path} has changed since this run began. "
                "Point data.path at the original text, or train a new run."
            )
        return ids[:split], ids[split:]

    def sample(self, n: int, rng: Random) -> Batch:
        # The corpus stays on the host in its small type, and only the windows are widened.
        train = self.corpus[0]
        host = np.random.default_rng(rng.generator.initial_seed())
        starts = host.integers(len(train) - self.seq_len, size=(n, 1))
        windows = torch.from_numpy(train[starts + np.arange(self.seq_len + 1)].astype(np.int64))
        windows = windows.to(rng.device, non_blocking=True)
        return Batch(windows[:, :-1], windows[:, 1:])

    def val_batches(self) -> int:
        return math.ceil((len(self.corpus[1]) - 1) / (self._val_rows() * self.seq_len))

    def val_batch(self, index: int) -> Batch:
        span = self._val_rows() * self.seq_len
        ids = torch.from_numpy(self.corpus[1][index * span :][: span + 1].astype(np.int64))
        padding = (0, -(len(ids) - 1) % self.seq_len)  # fills the last window
        inputs = torch.nn.functional.pad(ids[:-1], padding)
        labels = torch.nn.functional.pad(ids[1:], padding, value=UNLABELLED)
        return Batch(inputs.view(-1, self.seq_len), labels.view(-1, self.seq_len))

    def sizes(self) -> tuple[int, int]:
        size = len(self.state()["vocabulary"])
        return size, size

    def baselines(self) -> dict[str, dict[str, float]]:
        size = self.sizes()[0]
        train, val = (
            sum(np.bincount(ids[i : i + BLOCK], minlength=size) for i in range(0, len(ids), BLOCK))
            for ids in self.corpus
        )
        frequencies = (train + 1) / np.sum(train + 1)  # one more each, for unseen characters
        loss = float(-np.average(np.log(frequencies), weights=val))
        return {"chance": guessing(size), "frequencies": {"val/loss": loss}}

    def encode(self, text: str) -> Tensor:
        index = {character: i for i, character in enumerate(self.state()["vocabulary"])}
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if unknown := sorted(set(text) - set(index)):
            raise UsageError(
                f"The run's vocabulary lacks {', '.join(map(repr, unknown[:10]))}. "
                "Use only characters from the text that it was trained on."
            )
        return torch.tensor([index[character] for character in text], dtype=torch.long)

    def decode(self, ids: Tensor | list[int]) -> str:
        vocabulary = self.state()["vocabulary"]
        return "".join(vocabulary[i] for i in torch.as_tensor(ids).tolist())

    def probe(self) -> Tensor:
        return torch.tensor(self.state()["probe"][: self.seq_len])

    def show(self, example: Tensor) -> list[str]:
        return list(self.decode(example))

    def parse(self, text: str) -> Tensor:
        return self.encode(text)

    def state(self) -> dict[str, Any]:
        if not self.stored:
            _ = self.corpus
        return self.stored

    def restore(self, state: dict[str, Any]) -> None:
        self.stored = state
