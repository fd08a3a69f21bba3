"""What a miner is, and all that it knows of a detector and of a tracker."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from s4jax.data.frames import Frame
from s4jax.structures import Detections, Example, Objects


class Detect(Protocol):
    def __call__(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        """Pairs each frame with its detections, in order. It may read ahead to fill batches."""


type Follow = Callable[[int, np.ndarray], np.ndarray | None]
"""Takes a frame's number and the object's last known box. Gives the affine map that takes the
object from where it was detected to where it is in that frame, or None if it is not found."""


class Tracker(Protocol):
    """Follows objects through one run of frames, numbered from 0."""

    @property
    def is_exact(self) -> bool:
        """Whether its maps are the true motion, and so better than interpolating detections."""

    def start(self, frame: int, box: np.ndarray) -> Follow:
        """Begins at a detection."""


class Miner(Protocol):
    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        """The frames worth training on, with their pseudo-labels."""


@dataclasses.dataclass(frozen=True)
class Unlabelled:
    """Mines nothing, for the objectives that need only the images."""

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        return (frame.labelled(Objects.of()) for frame in pool)
