"""Random views of an example: one affine map for pixels, boxes and shapes, then colour."""

import dataclasses

import cv2
import numpy as np
import shapely

from s4jax.config import AugmentConfig
from s4jax.geometry import affine, boxes, masks
from s4jax.geometry.ragged import owners
from s4jax.structures import Example, Objects, State

GREY = (124, 116, 104)
"""ImageNet's mean colour, which fills what an image leaves bare."""

LUMA = np.array([0.299, 0.587, 0.114])
_MIN_SIDE = 1.0


@dataclasses.dataclass(frozen=True, eq=False)
class Placement:
    """Where an example lands on a canvas."""

    matrix: np.ndarray
    """From the image's pixels to the canvas's."""
    window: np.ndarray
    """The box of whole pixels that it fills."""


def place(
    example: Example,
    window: np.ndarray,
    base_scale: float,
    config: AugmentConfig,
    rng: np.random.Generator,
) -> Placement:
    """Flips, scales and turns the image, and crops it to `window` where it overhangs."""
    scale = base_scale * np.exp(rng.uniform(*np.log(config.scale)))
    stretch = config.stretch ** rng.uniform(-0.5, 0.5)
    mirror = -1 if rng.random() < config.flip else 1
    matrix = affine.rotation(rng.uniform(-config.rotation, config.rotation))
    matrix = matrix @ affine.scaling(mirror * scale * stretch, scale / stretch)

    extent = affine.apply_to_boxes(matrix, np.array([0, 0, example.width, example.height]))
    room = boxes.sizes(window)
    first, last = extent[:2], np.maximum(extent[2:] - room, extent[:2])
    wanted = example.objects.boxes[example.objects.states != State.IGNORE]
    if len(wanted) and rng.random() < config.focus:
        box = affine.apply_to_boxes(matrix, rng.choice(wanted))
        first, last = np.sort([box[2:] - room, box[:2]], axis=0).clip(first, last)
    corner = rng.uniform(first, last)
    filled = (extent[2:] - corner).round().clip(1, room).astype(int)
    return Placement(
        affine.translation(*(window[:2] - corner)) @ matrix,
        np.concatenate([window[:2], window[:2] + filled]),
    )


def draw(pixels: np.ndarray, placement: Placement) -> np.ndarray:
    """The window's pixels."""
    width, height = boxes.sizes(placement.window)
    matrix = affine.translation(*-placement.window[:2]) @ placement.matrix
    return affine.warp(pixels, matrix, height, width, GREY)


def carry(objects: Objects, placement: Placement, min_visible: float) -> Objects:
    """The objects in the window, with their boxes on the canvas. Shapes stay in image pixels.

    An object that the crop cut too deeply is ignored: it is neither a whole object nor background.
    Its target becomes 0, which tells it from a doubtful one.
    """
    whole = affine.apply_to_boxes(placement.matrix, objects.boxes)
    near = boxes.intersection(whole, placement.window[None])[:, 0] > 0
    objects, whole = objects[near], whole[near]
    visible = whole.clip(np.tile(placement.window[:2], 2), np.tile(placement.window[2:], 2))
    # Where an object is turned or cut, its shape gives a tighter box than its own box does.
    rows = np.flatnonzero((visible != whole).any(axis=1) | bool(placement.matrix[0, 1]))
    outlines = {i: masks.outline(shape) for i in rows if (shape := objects.shapes[i]) is not None}
    if shaped := [i for i, parts in outlines.items() if parts]:
        whole[shaped], visible[shaped] = _tight_boxes([outlines[i] for i in shaped], placement)
    cut = boxes.area(visible) < min_visible * boxes.area(whole)
    states = np.where(cut & (objects.states == State.POSITIVE), State.IGNORE, objects.states)
    carried = objects.replace(
        boxes=visible.astype(np.float32),
        states=states.astype(np.int32),
        targets=objects.targets * ~cut,
    )
    return carried[boxes.sizes(visible).min(axis=-1) >= _MIN_SIDE]


def colour_change(strength: float, rng: np.random.Generator) -> np.ndarray | None:
    """By how much brightness, contrast, saturation and hue change, if at all."""
    return strength * rng.uniform(-1, 1, size=4) if strength else None


def recolour(pixels: np.ndarray, change: np.ndarray | None) -> np.ndarray:
    """Applies a `colour_change`, as one matrix on the colours."""
    if change is None:
        return pixels
    brightness, contrast, saturation = 1 + change[:3]
    hue, _ = cv2.Rodrigues(np.full(3, change[3] / np.sqrt(3)))
    mix = (saturation * np.eye(3) + (1 - saturation) * LUMA) @ hue
    offset = np.full((3, 1), (1 - contrast) * LUMA @ cv2.mean(pixels)[:3])
    return cv2.transform(pixels, brightness * np.hstack([contrast * mix, offset]))


def _tight_boxes(
    outlines: list[list[np.ndarray]], placement: Placement
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes around each object's polygons, and around what shows of them: empty if nothing."""
    parts = [part for outline in outlines for part in outline]
    points = affine.apply(placement.matrix, np.concatenate(parts))
    rings = shapely.linearrings(points, indices=owners(parts))
    whole = shapely.polygons(rings)
    shown = shapely.intersection(shapely.make_valid(whole), shapely.box(*placement.window))
    both = shapely.geometrycollections([*whole, *shown], indices=owners(outlines * 2))
    return tuple(np.nan_to_num(shapely.bounds(both)).reshape(2, -1, 4))
