"""Stored detections, so that a miner can be retuned without running the detector again."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from etils import epath

from s4jax import files
from s4jax.config import GenerationConfig
from s4jax.data import detection_records, schema, tfrecord
from s4jax.data.frames import Frame
from s4jax.data.pools import digest
from s4jax.errors import InputError
from s4jax.mining.miner import Detect
from s4jax.mining.truncation import TruncatedDetections
from s4jax.structures import Detections, Objects, State

_TRUNCATED_STATE = State.IGNORE  # Detections have no state, so that column stores the flag.


def cached(
    detect: Detect,
    folder: epath.Path,
    key: object,
    classes: Sequence[str],
    video: GenerationConfig | None = None,
) -> Detect:
    """Replays the detections that `folder` holds for `key`, or else records them there.

    Args:
        key: Its `repr` stands for the detector and for the pictures that it will be given.
        video: Given if each picture is followed by the frames that are generated from it.
    """
    folder /= digest(key)[:32]
    name = f"{video.frames}-{digest((video.rotation, video.scale))[:32]}" if video else "1-stills"
    # Any generated video begins with the picture itself, and so serves a miner of stills too.
    found = next(iter(folder.glob(name if video else "[0-9]*-*")), None)
    return _replay(found, not video) if found else _record(detect, folder / name, classes)


def _record(detect: Detect, path: epath.Path, classes: Sequence[str]) -> Detect:
    def record(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        with files.publishing(path) as file:
            for frame, found in detect(frames):
                is_truncated = isinstance(found, TruncatedDetections)
                state = _TRUNCATED_STATE if is_truncated else State.POSITIVE
                objects = Objects.of(**vars(found), states=state)
                file.write(detection_records.record(frame.source, frame.size, objects, classes))
                yield frame, found

    return record


def _replay(path: epath.Path, only_originals: bool) -> Detect:
    stride = int(path.name.partition("-")[0]) if only_originals else 1

    def replay(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        payloads = itertools.islice(tfrecord.scan(path), None, None, stride)
        stored = (schema.parse(payload, str(path)) for _, payload in payloads)
        for frame in frames:
            labels = next(stored, None)
            if labels is None or labels.source != frame.source:
                raise InputError(f"{path} holds the detections of other frames. Delete it.")
            detections = detection_records.detections(labels)
            is_truncated = _TRUNCATED_STATE in labels.objects.states
            yield frame, TruncatedDetections(**vars(detections)) if is_truncated else detections

    return replay
