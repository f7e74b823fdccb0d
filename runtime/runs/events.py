"""Writes a run's curve in TensorBoard's format."""

from collections.abc import Sequence
from pathlib import Path
from time import time

from hierarq.runtime.metrics import Progress

EVENTS = "events.out.tfevents.hierarq"


def append_events(folder: Path, points: Sequence[Progress]) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    with (folder / EVENTS).open("ab") as file:
        records = RecordWriter(file)
        if not file.tell():
            records.write(Event(wall_time=time(), file_version="brain.Event:2").SerializeToString())
        for point in points:
            event = Event(wall_time=time() - points[-1].seconds + point.seconds, step=point.steps)
            for tag, value in _scalars(point).items():
                event.summary.value.add(tag=tag, simple_value=value)
            records.write(event.SerializeToString())


def _scalars(point: Progress) -> dict[str, float]:
    scalars = {"run/episodes": point.episodes, "run/steps_per_second": point.steps / point.seconds}
    if point.mean_return is not None:
        scalars["run/mean_return"] = point.mean_return
    for node, figures in point.nodes.items():
        scalars |= {f"{node}/{name}": value for name, value in figures.items()}
    return scalars
