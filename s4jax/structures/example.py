"""One image with its labels, human and mined alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from s4jax.structures.columns import Columns
from s4jax.structures.labels import Origin, State


@dataclass(frozen=True, eq=False)
class Objects(Columns):
    """An image's labels, with the evidence behind each."""

    states: np.ndarray
    """int32 [n] of `State`."""
    targets: np.ndarray
    """float32 [n]: the probability that the RoI classifier learns to give a positive's class."""
    origins: np.ndarray
    """int32 [n] of `Origin`."""
    areas: np.ndarray
    """float32 [n]: the area that a COCO file stated, for AP by size; else NaN."""
    tracks: np.ndarray
    """int32 [n]: the track's id, or -1."""
    neighbours: np.ndarray
    """float32 [n, 2, 5]: frame and box of the track's detections before and after; else NaN."""

    @classmethod
    def _blank_row(cls) -> dict[str, Any]:
        return super()._blank_row() | {
            "states": np.int32(State.POSITIVE),
            "targets": np.float32(1),
            "origins": np.int32(Origin.HUMAN),
            "areas": np.float32(np.nan),
            "tracks": np.int32(-1),
            "neighbours": np.full((2, 5), np.nan, np.float32),
        }


@dataclass(frozen=True)
class Source:
    """Where an image came from."""

    file: str
    """The image's or video's name, relative to its data set's image folder."""
    id: str = ""
    """The data set's own id for the image, such as COCO's `image_id`, if it has one."""
    frame: int = -1
    """The position in the video, from 0; -1 for a still image."""
    time: float = 0.0
    """Seconds from the video's start."""

    def __str__(self) -> str:
        return self.file if self.frame < 0 else f"{self.file}, frame {self.frame}"


@dataclass(frozen=True, eq=False)
class Example:
    image: bytes
    """Encoded. Labels refer to the pixels that `data.images.decode` gives for it."""
    height: int
    width: int
    source: Source
    objects: Objects
