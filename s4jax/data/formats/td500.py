"""MSRA-TD500: a `NAME.gt` for each image, with a rotated rectangle a line."""

import numpy as np
from etils import epath

from s4jax.data.formats import scene_text, text_lines
from s4jax.data.formats.listing import Labels, Listing, Request
from s4jax.errors import InputError
from s4jax.geometry import affine, boxes

_LABEL_FILE = r"\.gt$"


def recognises(request: Request) -> bool:
    return bool(request.label_files.matching(_LABEL_FILE))


def read(request: Request) -> Listing:
    return scene_text.listing(request, request.require_labels("*.gt", _LABEL_FILE), _labels)


def _labels(path: epath.Path) -> Labels:
    lines = text_lines.read(path)
    places = [f"{path}, line {number}" for number, _ in lines]
    rows = [_parse(line, place) for (_, line), place in zip(lines, places, strict=True)]
    objects = scene_text.words([corners for corners, _ in rows], [hard for _, hard in rows])
    return Labels(str(path), objects, places, on_stored_pixels=True)


def _parse(line: str, place: str) -> tuple[np.ndarray, bool]:
    """The corners, and whether they are difficult. `x y` is the top left before the rectangle is
    turned about its centre."""
    try:
        _, difficult, x, y, width, height, angle = np.asarray_chkfinite(line.split(), float)
    except ValueError as error:
        raise InputError(
            f"{place}: expected seven numbers separated by spaces, "
            f"index difficult x y width height angle, found {line[:80]!r}"
        ) from error
    if difficult not in (0, 1):
        raise InputError(f"{place}: difficult is {difficult:g}, not 0 or 1")
    if min(width, height) < 0:
        raise InputError(f"{place}: the size is negative: {width:g}x{height:g}")
    if abs(angle) > 2 * np.pi:
        raise InputError(f"{place}: the angle is {angle:g}, but must be in radians")
    centred = np.array([-width, -height, width, height]) / 2
    centre = np.array([x + width / 2, y + height / 2])
    return affine.turned(boxes.corners(centred), np.degrees(angle), centre), bool(difficult)
