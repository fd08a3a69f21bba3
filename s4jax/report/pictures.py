"""Small drawings for a page, as JPEGs in base64."""

import base64
from collections.abc import Sequence

import numpy as np

from s4jax.data import images
from s4jax.data.augment import GREY
from s4jax.geometry import affine, boxes
from s4jax.report.drawing import draw
from s4jax.structures import Objects, Origin, State

_CLOSE_UP_SIDE = 200
_CONTEXT, _LEAST_CONTEXT = 1.6, 32  # In lengths of the box's longer side, and in pixels.


def thumbnail(pixels: np.ndarray, objects: Objects, classes: Sequence[str], side: int) -> str:
    return base64.b64encode(images.encode(draw(pixels, objects, classes, side), 80)).decode()


def close_up(pixels: np.ndarray, box: np.ndarray, state: State) -> str:
    """The square around one box, which has its state's colour and no caption."""
    side = max(round(_CONTEXT * float(boxes.sizes(box).max())), _LEAST_CONTEXT)
    shift = np.round(side / 2 - boxes.centres(box))
    square = affine.warp(pixels, affine.translation(*shift), side, side, GREY)
    moved = Objects.of(box + np.tile(shift, 2), states=state)
    return thumbnail(square, moved, [""], _CLOSE_UP_SIDE)


def tally(objects: Objects) -> list[str]:
    """Such as `3 positive` and `1 hard negative`."""
    states, counts = np.unique(objects.states, return_counts=True)
    return [f"{count} {words(State(state))}" for state, count in zip(states, counts, strict=True)]


def words(member: State | Origin) -> str:
    return member.name.lower().replace("_", " ")
