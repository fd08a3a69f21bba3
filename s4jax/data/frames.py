"""Decoded, unlabelled pictures: what a miner works on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from s4jax.data import images
from s4jax.structures import Example, Objects, Source


@dataclass(frozen=True, eq=False)
class Frame:
    source: Source
    pixels: np.ndarray
    """uint8 [height, width, 3], RGB."""
    encoded: bytes | None = None
    """The file that the pixels came from, if they had one to themselves."""

    @classmethod
    def of(cls, example: Example) -> Self:
        return cls(example.source, images.decode(example.image), example.image)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    def labelled(self, objects: Objects) -> Example:
        return Example(self.encoded or images.encode(self.pixels), *self.size, self.source, objects)
