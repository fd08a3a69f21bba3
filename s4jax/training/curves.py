"""A stage's losses and scores by step, as TensorBoard's event files.

A bucket cannot append, so each checkpoint and validation gets a file of its own. A resumed
stage then holds every step once.
"""

import collections
import re
import time
from typing import Any

from etils import epath

from s4jax import files
from s4jax.data import tfrecord
from s4jax.data.messages import message_class

FOLDER = "tensorboard"

_PREFIX = "events.out.tfevents."
_NAME = re.compile(rf"{re.escape(_PREFIX)}\d{{10}}\.(train|val)")
# tensorboardX has these too, but takes seconds to import where PyTorch is installed.
_MESSAGES = """
name: "event.proto" syntax: "proto2"
message_type { name: "Value"
  field { name: "tag" number: 1 type: TYPE_STRING }
  field { name: "simple_value" number: 2 type: TYPE_FLOAT } }
message_type { name: "Summary"
  field { name: "value" number: 1 label: LABEL_REPEATED type_name: "Value" } }
message_type { name: "Event"
  field { name: "wall_time" number: 1 type: TYPE_DOUBLE }
  field { name: "step" number: 2 type: TYPE_INT64 }
  field { name: "file_version" number: 3 type: TYPE_STRING }
  field { name: "summary" number: 5 type_name: "Summary" } }
"""
_Event = message_class(_MESSAGES, "Event")


class Curves:
    def __init__(self, workdir: epath.Path, start: int) -> None:
        """Forgets what an earlier attempt wrote after the step `start`."""
        self._folder, self._events = workdir / FOLDER, list[Any]()
        for path in _files(self._folder):
            if path.name >= _name(start + 1, ""):
                path.unlink()

    def add(self, tag: str, step: int, value: float) -> None:
        event = _Event(wall_time=time.time(), step=step)
        event.summary.value.add(tag=tag, simple_value=value)
        self._events.append(event)

    def save(self, step: int, group: str) -> None:
        events = [_Event(wall_time=time.time(), file_version="brain.Event:2"), *self._events]
        records = (tfrecord.frame(event.SerializeToString()) for event in events)
        files.publish(self._folder / _name(step, group), b"".join(records))
        self._events.clear()


def read(workdir: epath.Path) -> dict[str, list[tuple[int, float]]]:
    """The steps and values of each curve, such as `train/loss` and `val/ap50`."""
    curves = collections.defaultdict(list)
    for path in _files(workdir / FOLDER):
        for event in (_Event.FromString(payload) for _, payload in tfrecord.scan(path)):
            for value in event.summary.value:
                curves[value.tag].append((event.step, value.simple_value))
    return dict(curves)


def _name(step: int, group: str) -> str:
    return f"{_PREFIX}{step:010d}.{group}"


def _files(folder: epath.Path) -> list[epath.Path]:
    """Returns the event files that `Curves` wrote. Other writers append a host name."""
    return [folder / name for name in files.names(folder) if _NAME.fullmatch(name)]
