"""One file a task. To add one, subclass `Task` and write `sample`."""

from attnlab.data.copy import Copy
from attnlab.data.induction import Induction
from attnlab.data.max import Max
from attnlab.data.mqar import Mqar
from attnlab.data.random import Random
from attnlab.data.retrieval import Retrieval
from attnlab.data.successor import Successor
from attnlab.data.task import UNLABELLED, Batch, Task
from attnlab.data.text import Text

__all__ = [
    "UNLABELLED",
    "Batch",
    "Copy",
    "Induction",
    "Max",
    "Mqar",
    "Random",
    "Retrieval",
    "Successor",
    "Task",
    "Text",
]
