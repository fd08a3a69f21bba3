"""Fits labels, in whatever format they came, to their upright image. Every change is reported."""

import itertools

import cv2
import numpy as np

from s4jax.data.dataset import Problem
from s4jax.data.formats.listing import Labels
from s4jax.data.images import Header
from s4jax.errors import InputError
from s4jax.geometry import affine, boxes
from s4jax.geometry.shapes import Bitmap, Polygons, Shape
from s4jax.structures import Objects
from s4jax.structures.columns import shape_column

NO_AREA = "box has no area: dropped"
SWAPPED_CORNERS = "box has swapped corners: reordered"

_ROUNDING = 0.02  # Pixels. A box that overshoots by less is clipped without a report.


def clean(labels: Labels, header: Header) -> tuple[Objects, list[Problem]]:
    objects, problems = labels.objects, list(labels.problems)
    finite = np.isfinite(objects.boxes).all(axis=1)
    objects = objects.replace(boxes=np.where(finite[:, None], objects.boxes, 0))
    objects, swapped = reorder_corners(objects)
    sized = (boxes.sizes(objects.boxes) > 0).all(axis=1)
    _require_pixel_coordinates(objects.boxes[sized], labels.place)
    if _on_stored_pixels(labels, header) and header.orientation != 1:
        objects = _turn(objects, header.turn)
        problems.append(Problem("image has an EXIF rotation: labels turned with it", labels.place))
    elif header.orientation != 1 and labels.size == header.size == header.stored_size:
        kind = "image has an EXIF rotation that keeps its size: labels applied to the rotated image"
        problems.append(Problem(kind, labels.place))

    clipped = boxes.clip(objects.boxes, *header.size)
    kept = sized & (boxes.area(clipped) > 0)
    overshoots = (np.abs(clipped - objects.boxes) > _ROUNDING).any(axis=1)
    shapes = shape_column(map(_without_degenerate_parts, objects.shapes))
    flaws = {
        "box is not finite: dropped": ~finite,
        NO_AREA: finite & ~sized,
        "box is outside the image: dropped": sized & ~kept,
        SWAPPED_CORNERS: kept & swapped,
        "box is past the image's edge: clipped": kept & overshoots,
        "polygon is degenerate: dropped, its box kept": kept & (shapes != objects.shapes),
    }
    for kind, flawed in flaws.items():
        problems += [Problem(kind, place) for place in itertools.compress(labels.places, flawed)]
    return objects.replace(boxes=clipped, shapes=shapes)[kept], problems


def reorder_corners(objects: Objects) -> tuple[Objects, np.ndarray]:
    """Returns `objects` with each box's minimum corner first, and a mask of the changed boxes."""
    corners = objects.boxes.reshape(-1, 2, 2)
    is_swapped = (corners[:, 0] > corners[:, 1]).any(axis=1)
    # One negative side gives a negative COCO `area`, which the COCO metric would ignore.
    areas = np.where(is_swapped, np.abs(objects.areas), objects.areas)
    return objects.replace(boxes=np.sort(corners, axis=1).reshape(-1, 4), areas=areas), is_swapped


def _require_pixel_coordinates(corners: np.ndarray, location: str) -> None:
    """Raises InputError if all boxes end inside the top-left pixel, as normalized ones do."""
    far_corners = corners[:, 2:]
    if len(corners) and 0 < far_corners.min() < 1 and far_corners.max() <= 1 + _ROUNDING:
        raise InputError(
            f"{location}: all box coordinates are in [0, 1], but this format requires pixels; "
            "multiply them by the image's width and height"
        )


def _on_stored_pixels(labels: Labels, header: Header) -> bool:
    """The stated size decides. Where it cannot, the format's habit does."""
    if labels.size in (None, (0, 0), header.size):
        return labels.on_stored_pixels
    if labels.size == header.stored_size:
        return True
    stated, real = (f"{width:g}x{height:g}" for height, width in (labels.size, header.size))
    raise InputError(
        f"{labels.place}: the labels are for an image of {stated}, but the image is {real}; "
        "was it resized after labelling?"
    )


def _turn(objects: Objects, turn: np.ndarray) -> Objects:
    return objects.replace(
        boxes=affine.apply_to_boxes(turn, objects.boxes),
        shapes=shape_column(_turn_shape(shape, turn) for shape in objects.shapes),
    )


def _turn_shape(shape: Shape | None, turn: np.ndarray) -> Shape | None:
    if isinstance(shape, Polygons):
        return Polygons(tuple(affine.apply(turn, part) for part in shape.parts))
    if shape is None:
        return None
    x, y, _, _ = affine.apply_to_boxes(turn, shape.box)
    pixels = shape.pixels if turn[0, 0] else shape.pixels.T
    x_step, y_step = turn[:2, :2].sum(axis=1).astype(int)
    return Bitmap(np.ascontiguousarray(pixels[::y_step, ::x_step]), int(x), int(y))


def _without_degenerate_parts(shape: Shape | None) -> Shape | None:
    """The very same object if it has none."""
    if not isinstance(shape, Polygons):
        return shape
    parts = tuple(part for part in shape.parts if _has_area(part))
    if len(parts) == len(shape.parts):
        return shape
    return Polygons(parts) if parts else None


def _has_area(polygon: np.ndarray) -> bool:
    if len(polygon) < 3 or not np.isfinite(polygon).all():
        return False
    return cv2.contourArea(cv2.convexHull(polygon.astype(np.float32))) > 0
