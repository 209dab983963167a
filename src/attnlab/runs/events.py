"""A run's one TensorBoard file.

SummaryWriter writes from a thread, so it cannot promise that a checkpoint's steps are on disk, or
report a full disk. Here events wait in memory, and are appended as whole records.
"""

import io
import os
import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from lightning.pytorch.loggers import Logger
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from attnlab.runs.files import write_whole

METRICS = ("val/loss", "val/accuracy", "val/on_target", "train/loss")
COLUMNS = 5  # that the HParams tab opens with. It prefers those that are marked as differing
FLUSH_SECONDS = 1.0


class EventLog(Logger):
    """Starts from the events up to `step`, so that a resumed run shows one unbroken curve."""

    name, version = "", ""

    def __init__(self, folder: Path, step: int) -> None:
        super().__init__()
        self.buffer, self.flushed = io.BytesIO(), time.monotonic()
        self.records = RecordWriter(self.buffer)
        self._add(file_version="brain.Event:2")
        earlier = sorted(folder.glob("events.out.tfevents.*"))
        if earlier and step:
            for record, event in read_events(earlier[-1]):
                if event.summary.value and event.step <= step and not _is_hparams(event):
                    self.buffer.write(record)
        # A new name, later than the old, tells a running TensorBoard to read it afresh.
        self.path = folder / f"events.out.tfevents.{time.time_ns()}"
        write_whole(self.path, self._take())
        for file in earlier:
            file.unlink()

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in metrics.items()]
        self._add(step=step, summary=Summary(value=values))
        if time.monotonic() - self.flushed > FLUSH_SECONDS:
            self.save()

    def log_image(self, tag: str, image: Image.Image, step: int) -> None:
        image.save(png := io.BytesIO(), "png")
        stored = Summary.Image(
            height=image.height,
            width=image.width,
            colorspace=3,
            encoded_image_string=png.getvalue(),
        )
        self._add(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=stored)]))

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The HParams tab shows these settings, the first in plain sight, beside METRICS."""
        session, experiment = plugin_data_pb2.SessionStartInfo(), api_pb2.Experiment()
        for place, (name, value) in enumerate(params.items()):
            if type(value) in (int, float):
                session.hparams[name].number_value, kind = value, api_pb2.DATA_TYPE_FLOAT64
            else:
                text = str(value).encode(errors="replace").decode()
                session.hparams[name].string_value, kind = text, api_pb2.DATA_TYPE_STRING
            experiment.hparam_infos.add(name=name, type=kind, differs=place < COLUMNS)
        for tag in METRICS:
            experiment.metric_infos.add(name=api_pb2.MetricName(tag=tag))
        for tag, content in {
            metadata.EXPERIMENT_TAG: {"experiment": experiment},
            metadata.SESSION_START_INFO_TAG: {"session_start_info": session},
        }.items():
            about = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(**content))
            self._add(summary=Summary(value=[Summary.Value(tag=tag, metadata=about)]))

    def save(self, durable: bool = False) -> None:
        self.flushed = time.monotonic()
        with self.path.open("ab") as file:
            file.write(self._take())
            if durable:
                file.flush()
                os.fsync(file.fileno())

    def finalize(self, status: str) -> None:
        self.save()

    def _add(self, **fields: Any) -> None:
        self.records.write(Event(wall_time=time.time(), **fields).SerializeToString())

    def _take(self) -> bytes:
        waiting = self.buffer.getvalue()
        self.buffer.seek(0)
        self.buffer.truncate()
        return waiting


def read_events(path: Path) -> Iterator[tuple[bytes, Any]]:
    """Each record and its event, up to any tail that a crash tore."""
    data, start = path.read_bytes(), 0
    while start + 16 <= len(data):  # a record: length (8), checksum (4), event, checksum (4)
        length = struct.unpack_from("<Q", data, start)[0]
        if not length or (end := start + 16 + length) > len(data):
            return
        try:
            yield data[start:end], Event.FromString(data[start + 12 : end - 4])
        except DecodeError:
            return
        start = end


def _is_hparams(event: Any) -> bool:
    return bool(event.summary.value[0].tag.startswith("_hparams_"))
