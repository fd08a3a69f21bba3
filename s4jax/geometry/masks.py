"""Between shapes in an image and square masks stretched over a box."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from s4jax.geometry import affine
from s4jax.geometry.boxes import sizes
from s4jax.geometry.ragged import owners
from s4jax.geometry.shapes import Bitmap, Polygons, Shape


def rasterise(
    shapes: Sequence[Shape | None], matrix: np.ndarray, boxes: np.ndarray, side: int
) -> np.ndarray:
    """uint8 [n, side, side], 0 to 255: what each shape, moved by `matrix`, covers of its box."""
    covered, rows = np.zeros((len(boxes), side, side), np.uint8), []
    parts: list[np.ndarray] = []
    for row, shape in enumerate(shapes):
        if isinstance(shape, Polygons):
            parts += shape.parts
            rows += [row] * len(shape.parts)
        elif shape is not None and shape.pixels.any():
            onto_mask = np.linalg.inv(_stretch_over(boxes[row], side)) @ matrix
            onto_mask = onto_mask @ affine.translation(shape.x, shape.y)
            covered[row] = affine.warp(shape.pixels * np.uint8(255), onto_mask, side, side)
    if parts:  # All at once, since loading threads take turns at Python code.
        polygons = owners(parts)
        box = boxes[rows][polygons].astype(float)
        points = (affine.apply(matrix, np.concatenate(parts)) - box[:, :2]) * side / sizes(box)
        for row, inside in zip(rows, _fill(points, polygons, side), strict=True):
            covered[row] |= inside
    return covered


def paste(probabilities: np.ndarray, box: np.ndarray) -> Bitmap:
    """The pixels on which a mask stretched over `box` passes one half."""
    x0, y0, x1, y1 = box.tolist()  # Python's arithmetic is quicker on so few numbers.
    left, top = math.floor(x0), math.floor(y0)
    width, height = max(math.ceil(x1) - left, 1), max(math.ceil(y1) - top, 1)
    matrix = _stretch_over((x0 - left, y0 - top, x1 - left, y1 - top), len(probabilities))
    return Bitmap(affine.warp(probabilities, matrix, height, width) >= 0.5, left, top)


def outline(shape: Shape) -> list[np.ndarray]:
    """Polygons whose extent is the shape's under any affine map."""
    if isinstance(shape, Polygons):
        return list(shape.parts)
    if not shape.pixels.any():
        return []
    contours, _ = cv2.findContours(
        shape.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return list(map(shape.hull, contours))


def moved(shape: Shape, matrix: np.ndarray, height: int, width: int) -> Shape:
    """The shape as seen through `matrix` on a canvas of the given size."""
    if isinstance(shape, Polygons):
        return Polygons(tuple(affine.apply(matrix, part) for part in shape.parts))
    if not shape.pixels.size:
        return shape
    onto_canvas = matrix @ affine.translation(shape.x, shape.y)
    return Bitmap.crop(affine.warp(shape.pixels * np.uint8(255), onto_canvas, height, width) // 128)


def _stretch_over(box: Sequence[float], side: int) -> np.ndarray:
    x0, y0, x1, y1 = box
    return np.array([[(x1 - x0) / side, 0, x0], [0, (y1 - y0) / side, y0], [0, 0, 1]], float)


def _fill(points: np.ndarray, polygons: np.ndarray, side: int) -> np.ndarray:
    """For each polygon, 255 at the pixels whose centres are inside. OpenCV would add all that the
    border touches. `points` holds them end to end, and `polygons` says whose each point is."""
    lengths, following = np.bincount(polygons), np.arange(len(points)) + 1
    following[lengths.cumsum() - 1] -= lengths
    start, end = points, points[following]
    centres = np.arange(side)[:, None] + 0.5
    row, edge = np.nonzero((start[:, 1] <= centres) != (end[:, 1] <= centres))
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    crossing = x0 + (row + 0.5 - y0) / (y1 - y0) * (x1 - x0)
    column = np.ceil(crossing - 0.5).clip(0, side).astype(int)
    flips = np.zeros((len(lengths), side, side + 1), np.uint8)
    np.bitwise_xor.at(flips, (polygons[edge], row, column), 255)
    return np.bitwise_xor.accumulate(flips, axis=2)[..., :side]
