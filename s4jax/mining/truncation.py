"""Keeps images with more objects than the detector can return out of the pseudo-labels."""

import dataclasses
from collections.abc import Iterable, Iterator

from s4jax.data.dataset import Problem
from s4jax.data.frames import Frame
from s4jax.mining.miner import Detect, Miner
from s4jax.structures import Detections, Example

_TRUNCATED = "image has more objects than the detector's highest limits allow: not mined"


@dataclasses.dataclass(frozen=True, eq=False)
class TruncatedDetections(Detections):
    """The detections of an image in which a limit cut off other confident ones."""


class TruncationFilter:
    """A miner that omits such images, whose remaining objects would be trained as background."""

    def __init__(self, miner: Miner) -> None:
        self._miner = miner
        self._truncated_sources: set[str] = set()

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        def detect_and_record(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
            for frame, detections in detect(frames):
                if isinstance(detections, TruncatedDetections):
                    self._truncated_sources.add(str(frame.source))
                yield frame, detections

        for example in self._miner(pool, detect_and_record):
            # The `file` of a generated frame is the source of the image that it derives from.
            if self._truncated_sources.isdisjoint((str(example.source), example.source.file)):
                yield example

    def get_problems(self) -> list[Problem]:
        return [Problem(_TRUNCATED, source) for source in sorted(self._truncated_sources)]
