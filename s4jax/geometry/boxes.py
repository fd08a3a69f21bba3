"""Boxes as float (x0, y0, x1, y1) on pixel edges. Each function serves NumPy and JAX alike."""

from typing import Any

type Array = Any  # NumPy's or JAX's; naming JAX's would import it on mining hosts.

_TINY = 1e-12


def sizes(boxes: Array) -> Array:
    """[..., 4] -> [..., 2]: width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Array) -> Array:
    """[..., 4] -> [..., 2]: x and y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def corners(boxes: Array) -> Array:
    """[..., 4] -> [..., 4, 2], clockwise on the screen from the top left."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def enclose(points: Array) -> Array:
    """[..., points, 2] -> [..., 4]: the smallest box around each set of points."""
    xp = points.__array_namespace__()
    return xp.concat([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def clip(boxes: Array, height: Array, width: Array) -> Array:
    xp = boxes.__array_namespace__()
    limits = xp.asarray([width, height, width, height], dtype=boxes.dtype)
    return xp.clip(boxes, 0, xp.broadcast_to(limits, boxes.shape))


def intersection(a: Array, b: Array) -> Array:
    """[n, 4], [m, 4] -> [n, m]: the area that each pair shares."""
    xp = a.__array_namespace__()

    def overlap(low: int, high: int) -> Array:
        start = xp.maximum(a[:, None, low], b[None, :, low])
        return xp.maximum(xp.minimum(a[:, None, high], b[None, :, high]) - start, 0)

    return overlap(0, 2) * overlap(1, 3)


def iou(a: Array, b: Array) -> Array:
    """[n, 4], [m, 4] -> [n, m]: intersection over union; 0 for empty boxes."""
    shared = intersection(a, b)
    return shared / (area(a)[:, None] + area(b)[None, :] - shared).clip(_TINY)


def coverage(a: Array, b: Array) -> Array:
    """[n, 4], [m, 4] -> [n, m]: the share of each box of `a` that lies in each box of `b`."""
    return intersection(a, b) / area(a)[:, None].clip(_TINY)
