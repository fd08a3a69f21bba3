"""The pixels of a batch. This is OpenCV's work, which threads can do side by side."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from s4jax.data import augment, images
from s4jax.data.dataset import Dataset
from s4jax.data.distortion import distort

_KEPT_BYTES = 3 * 2**30


class Piece(NamedTuple):
    """An encoded image on a canvas, which a mosaic shares between four."""

    image: bytes
    placement: augment.Placement
    colour: np.ndarray | None


class Picture(NamedTuple):
    """All that decides a canvas's pixels."""

    room: np.ndarray
    """Its width and height."""
    pieces: list[Piece]
    distortion: tuple[np.ndarray, np.random.Generator] | None = None
    """The objects to hide parts of, and the generator that decides how."""


class Painter:
    def __init__(self, labelled: Dataset) -> None:
        """The few labelled images come round again and again, so those are kept decoded."""
        pixels = labelled.index["height"].astype(float) * labelled.index["width"]
        kept = min(len(labelled), int(_KEPT_BYTES / (3 * pixels.mean())))
        self._decode_labelled = functools.lru_cache(kept)(images.decode)

    def __call__(self, pictures: Sequence[Picture], is_labelled: np.ndarray) -> np.ndarray:
        width, height = pictures[0].room
        canvases = np.empty((len(pictures), height, width, 3), np.uint8)
        # A row at a time, which is many times faster than a pixel at a time.
        canvases[:] = np.full((width, 3), augment.GREY, np.uint8)
        for canvas, picture, labelled in zip(canvases, pictures, is_labelled, strict=True):
            decode = self._decode_labelled if labelled else images.decode
            for image, placement, colour in picture.pieces:
                left, top, right, bottom = placement.window
                drawn = augment.draw(decode(image), placement)
                canvas[top:bottom, left:right] = augment.recolour(drawn, colour)
            if picture.distortion:
                canvas[:] = distort(canvas, *picture.distortion)
        return canvases
