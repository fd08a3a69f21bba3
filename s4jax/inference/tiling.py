"""Detection in a very large image: in the whole of it, and in overlapping tiles."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import shapely

from s4jax.geometry import boxes
from s4jax.geometry.ragged import owners
from s4jax.geometry.shapes import Bitmap
from s4jax.inference.predictor import Predictor
from s4jax.structures import Detections
from s4jax.structures.columns import shape_column

SMALLEST = 32

_OVERLAP = 0.25  # Of a tile's side, at least.
_MARGIN = 0.02  # Of a tile's side. A box this near to a seam may have been cut by it.
_SAME_OBJECT = 0.5  # IoU, in the part of the image that two windows share.
_PART_OF = 0.7  # The share of a cut box that lies in another.


def detect(
    predictor: Predictor,
    images: Iterable[np.ndarray],
    side: int,
    filter_detections: Callable[[Detections], Detections] = lambda detections: detections,
) -> Iterator[Detections]:
    """Each image's detections, with every object once.

    Args:
        filter_detections: Applied to each window's detections before they are merged.
    """

    def crops() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for image in images:
            own = windows(image.shape[0], image.shape[1], side)
            yield from ((own, image[y0:y1, x0:x1]) for x0, y0, x1, y1 in own)

    stream = predictor.paired(crops(), lambda crop: crop[1])
    for (own, _), whole in stream:
        views = [whole, *(found for _, found in itertools.islice(stream, len(own) - 1))]
        yield merge(list(map(filter_detections, views)), own)


def windows(height: int, width: int, side: int) -> np.ndarray:
    """int [n, 4]: the whole image and then, if it is larger than one, its tiles."""

    def spans(length: int) -> list[tuple[int, int]]:
        spare = max(length - side, 0)
        starts = np.linspace(0, spare, math.ceil(spare / (side * (1 - _OVERLAP))) + 1).astype(int)
        return [(start, start + length - spare) for start in starts]

    tiles = [(x0, y0, x1, y1) for y0, y1 in spans(height) for x0, x1 in spans(width)]
    return np.array(list(dict.fromkeys([(0, 0, width, height), *tiles])))


def merge(views: Sequence[Detections], windows: np.ndarray) -> Detections:
    """From each window's detections, in its own pixels, to the image's.

    An object is taken from the surest window that holds all of it. If none of those found it, it
    is put together from its pieces. A lone piece is dropped if it lies in another object.
    """
    found = Detections.join(list(map(_moved, views, windows)))
    view, clear = owners(views), _clear_of_seams(windows)
    objects, is_piece = [], []
    for rows in _groups(found, view, windows):
        extent = boxes.enclose(found.boxes[rows].reshape(-1, 2))
        inside = clear[view[rows]]
        holds = ((inside[:, :2] <= extent[:2]) & (extent[2:] <= inside[:, 2:])).all(axis=1)
        whole = found[rows[holds]]
        objects.append(_surest(whole) if len(whole) else _joined(found[rows], extent))
        is_piece.append(len(rows) == 1 and not len(whole))
    merged = Detections.join([found[:0], *objects])
    kept = np.ones(len(merged), bool)
    for row in np.flatnonzero(is_piece):
        kept[row] = False
        others = merged.boxes[kept & (merged.classes == merged.classes[row])]
        kept[row] = not (boxes.coverage(merged.boxes[[row]], others) >= _PART_OF).any()
    return merged[kept][np.argsort(-merged.scores[kept], kind="stable")]


def _moved(found: Detections, window: np.ndarray) -> Detections:
    x, y = window[:2].tolist()
    shapes = (each and Bitmap(each.pixels, each.x + x, each.y + y) for each in found.shapes)
    return found.replace(
        boxes=found.boxes + np.array([x, y, x, y], "f4"), shapes=shape_column(shapes)
    )


def _clear_of_seams(windows: np.ndarray) -> np.ndarray:
    """Each window less a margin, except along the image's own edges."""
    margins = _MARGIN * boxes.sizes(windows).max(axis=1, keepdims=True) * (1, 1, -1, -1)
    return windows + margins * (windows != windows[0])


def _groups(found: Detections, view: np.ndarray, windows: np.ndarray) -> list[np.ndarray]:
    """The rows of each object, at most one a window. The likest pairs are joined first."""
    outlines = shapely.box(*found.boxes.T)
    a, b = shapely.STRtree(outlines).query(outlines)
    pairs = np.stack([a, b], axis=1)[(view[a] < view[b]) & (found.classes[a] == found.classes[b])]
    likeness = np.array([_likeness(found[pair], windows[view[pair]]) for pair in pairs])
    order = np.argsort(-likeness, kind="stable")
    groups = [(row,) for row in range(len(found))]
    for first, second in pairs[order[likeness[order] >= _SAME_OBJECT]]:
        rows = groups[first] + groups[second]
        if len({view[row] for row in rows}) == len(rows):
            for row in rows:
                groups[row] = rows
    return [np.array(rows) for rows in dict.fromkeys(groups)]


def _likeness(pair: Detections, windows: np.ndarray) -> float:
    """The IoU of two detections where both of their windows reach. Masks count if they agree
    better, as for a slanting object, whose pieces' boxes have little in common."""
    low, high = windows[:, :2].max(axis=0), windows[:, 2:].min(axis=0)
    shared = pair.boxes.reshape(2, 2, 2).clip(low, high).reshape(2, 4)
    of_boxes = boxes.iou(shared[:1], shared[1:]).item()
    if pair.shapes[0] is None:
        return of_boxes
    first, second = _painted(pair.shapes, boxes.enclose(shared.reshape(-1, 2)))
    both, either = first.pixels & second.pixels, first.pixels | second.pixels
    return max(of_boxes, both.sum() / max(either.sum(), 1))


def _surest(found: Detections) -> Detections:
    return found[found.scores.argmax(axis=0, keepdims=True)]


def _joined(pieces: Detections, extent: np.ndarray) -> Detections:
    joined = _surest(pieces).replace(boxes=extent[None])
    if pieces.shapes[0] is None:
        return joined
    parts = _painted(pieces.shapes, extent)
    union = next(parts)
    for part in parts:
        union.pixels[part.pixels] = True
    return joined.replace(shapes=shape_column([union]))


def _painted(bitmaps: Iterable[Bitmap], box: np.ndarray) -> Iterator[Bitmap]:
    """Each bitmap, cropped and padded to the pixels that `box` touches."""
    low, high = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    for bitmap in bitmaps:
        corner = np.array([bitmap.x, bitmap.y])
        span = np.clip([corner, corner + bitmap.pixels.shape[::-1]], low, high)
        (x0, y0), (x1, y1) = span - low
        (left, top), (right, bottom) = (span - corner).clip(0)
        pixels = np.zeros((high - low)[::-1], bool)
        pixels[y0:y1, x0:x1] = bitmap.pixels[top:bottom, left:right]
        yield Bitmap(pixels, *low.tolist())
