"""An object's exact outline: polygons as people draw them, or a bitmap as detectors give it."""

import functools
import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from s4jax.geometry import boxes


@dataclass(frozen=True, eq=False)
class Polygons:
    """The union of `parts`, each a float32 [points, 2] array of (x, y)."""

    parts: tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class Bitmap:
    """A boolean mask, cropped to its object. `pixels[0, 0]` is the image's pixel (y, x)."""

    pixels: np.ndarray
    x: int
    y: int

    @classmethod
    def crop(cls, whole: np.ndarray) -> "Bitmap":
        """From a uint8 mask of the whole image."""
        x, y, width, height = cv2.boundingRect(whole)
        return cls(whole[y : y + height, x : x + width].astype(bool, order="C"), x, y)

    @classmethod
    def decompress(cls, bits: bytes, x: int, y: int, height: int, width: int) -> "Bitmap":
        pixels = np.unpackbits(np.frombuffer(zlib.decompress(bits), np.uint8), count=height * width)
        return cls(pixels.reshape(height, width).view(bool), x, y)

    @functools.cached_property
    def compressed(self) -> bytes:
        """The pixels. Kept, since mining caches, writes and hashes each mask."""
        return zlib.compress(np.packbits(self.pixels).tobytes(), level=1)

    @property
    def box(self) -> np.ndarray:
        height, width = self.pixels.shape
        return np.array([self.x, self.y, self.x + width, self.y + height])

    def hull(self, points: np.ndarray) -> np.ndarray:
        """The convex hull of the whole pixels at OpenCV's [n, 1, 2] `points`, in the image."""
        pixel = boxes.corners(np.array([self.x, self.y, self.x + 1, self.y + 1]))
        corners = cv2.convexHull(points).reshape(-1, 1, 2) + pixel
        return cv2.convexHull(corners.reshape(-1, 2).astype(np.float32)).reshape(-1, 2)

    def mirrored(self, width: int) -> "Bitmap":
        """As it lies when an image of that width is flipped left to right."""
        return Bitmap(np.fliplr(self.pixels).copy(), width - self.x - self.pixels.shape[1], self.y)


type Shape = Polygons | Bitmap


def quadrangle(shape: Shape | None, box: np.ndarray) -> np.ndarray:
    """Four corners, clockwise from the top left: the shape's own if it has four, else its minimum
    rectangle's. An object with no shape, or an empty one, gives the corners of its `box`."""
    if isinstance(shape, Polygons):
        points = np.concatenate(shape.parts)
    elif shape is not None and shape.pixels.any():
        points = shape.hull(cv2.findNonZero(shape.pixels.view(np.uint8)))
    else:
        return boxes.corners(np.asarray(box, np.float32))
    points = points.astype(np.float32)
    if isinstance(shape, Bitmap) or len(points) != 4:
        points = cv2.boxPoints(cv2.minAreaRect(points))
    if cv2.contourArea(points, oriented=True) < 0:
        points = points[::-1]
    return np.roll(points, -points.sum(axis=1).argmin(), axis=0)
