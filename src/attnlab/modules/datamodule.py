from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from lightning import LightningDataModule

from attnlab.data.random import Random, Stream, mix
from attnlab.data.task import Batch, Task

AHEAD = 8  # batches made in a row, while the generator's code is still in the CPU's cache


@dataclass
class Loader:
    """Whole batches from a generator: no samples, collation or worker processes."""

    batches: Callable[[], Iterator[Batch | tuple[()]]]

    def __iter__(self) -> Iterator[Batch | tuple[()]]:
        return self.batches()


class TaskData(LightningDataModule):
    """Serves any task. An epoch runs up to the next validation, at a multiple of `val_every`.

    A batch depends on (seed, step, rank) alone, so a run can go on from any step.
    """

    def __init__(self, task: Task, seed: int = 0, val_every: int = 100) -> None:
        super().__init__()
        self.task, self.seed, self.val_every = task, seed, val_every

    def train_dataloader(self) -> Loader:
        return Loader(self._train_batches)

    def val_dataloader(self) -> Loader:
        return Loader(self._val_batches)

    def _train_batches(self) -> Iterator[Batch]:
        trainer = self.trainer
        assert trainer is not None
        start, parts = trainer.global_step, trainer.accumulate_grad_batches
        stop = min(start - start % self.val_every + self.val_every, trainer.max_steps)
        root, rank = trainer.strategy.root_device, trainer.global_rank
        device = root if root.type == "cuda" else "cpu"
        seeds = (mix(Stream.TRAIN, self.seed, i, rank) for i in range(start * parts, stop * parts))
        while batches := [self.task.train_batch(Random(s, device)) for s in islice(seeds, AHEAD)]:
            yield from batches

    def _val_batches(self) -> Iterator[Batch | tuple[()]]:
        trainer = self.trainer
        assert trainer is not None
        count = self.task.val_batches()
        for first in range(0, count, trainer.world_size):
            # Each batch goes to one rank. A rank with none left gets (), to keep in step.
            index = first + trainer.global_rank
            yield self.task.val_batch(index) if index < count else ()
