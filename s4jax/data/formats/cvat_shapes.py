"""The shapes that CVAT draws on one image, as objects."""

import collections
import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from s4jax.data import images
from s4jax.data.formats import cvat_attributes, xml_file
from s4jax.errors import InputError
from s4jax.geometry import affine, boxes
from s4jax.geometry.shapes import Bitmap, Polygons, Shape
from s4jax.structures import Objects, State

KINDS = ("box", "polygon", "ellipse", "mask")

_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_MAX_COORDINATE = 10**7


@dataclasses.dataclass(frozen=True)
class Drawn:
    place: str
    element: Element
    label: str
    group: str
    track: int = -1


def objects(drawn: Sequence[Drawn], classes: Mapping[str, int]) -> tuple[Objects, list[str]]:
    """The objects, and the place of each."""
    groups = list(_groups(drawn))
    outlines = [_joined([_outline(own) for own in group], group[0].place) for group in groups]
    ignored = [any(_is_ignored(own.element) for own in group) for group in groups]
    found = Objects.of(
        [box for box, _ in outlines],
        [classes[group[0].label] for group in groups],
        shapes=[shape for _, shape in outlines],
        states=np.where(ignored, State.IGNORE, State.POSITIVE),
        tracks=[group[0].track for group in groups],
    )
    return found, [group[0].place for group in groups]


def _groups(drawn: Sequence[Drawn]) -> Iterator[list[Drawn]]:
    """Grouped shapes of one label are one object's parts, unless two of them are boxes."""
    groups = collections.defaultdict(list)
    for row, own in enumerate(drawn):
        groups[row if own.group in ("", "0") else (own.label, own.group)].append(own)
    for group in groups.values():
        is_one = sum(own.element.tag == "box" for own in group) < 2
        yield from [group] if is_one else ([own] for own in group)


def _is_ignored(element: Element) -> bool:
    attributes = element.findall("attribute")
    return cvat_attributes.is_ignored({item.get("name", ""): item.text for item in attributes})


def _outline(drawn: Drawn) -> tuple[np.ndarray, Shape | None]:
    element, place = drawn.element, drawn.place

    def numbers(*keys: str) -> np.ndarray:
        return np.array([xml_file.number(element, key, place) for key in keys])

    if element.tag == "mask":
        return _mask(element, place)
    degrees = xml_file.number(element, "rotation", place) if element.get("rotation") else 0
    if element.tag == "polygon":
        points = _polygon(element, place)
    elif element.tag == "ellipse":
        points = affine.turned(_CIRCLE * numbers("rx", "ry"), degrees, numbers("cx", "cy"))
    else:
        box = numbers("xtl", "ytl", "xbr", "ybr")
        if degrees % 360 == 0:
            return box, None
        points = cvat_attributes.rotate_box(box, degrees)
    if not (np.abs(points) < _MAX_COORDINATE).all():
        raise InputError(f"{place}: a coordinate is not finite, or lies far beyond any image")
    return boxes.enclose(points), Polygons((points.astype(np.float32),))


def _polygon(element: Element, place: str) -> np.ndarray:
    text = element.get("points", "")
    pairs = [pair.split(",") for pair in text.strip("; ").split(";")]
    try:
        return np.array(pairs, float).reshape(len(pairs), 2)
    except ValueError as error:
        raise InputError(f"{place}: expected points='x,y;x,y;…', found {text[:80]!r}") from error


def _mask(element: Element, place: str) -> tuple[np.ndarray, Bitmap]:
    """Runs of 0 and 1 in turn, along the rows of the mask's own window."""
    keys = ("left", "top", "width", "height")
    left, top, width, height = (xml_file.integer(element, key, place) for key in keys)
    window = _window(width, height, place)
    fields = [field.strip() for field in element.get("rle", "").split(",")]
    runs = [int(field) for field in fields if re.fullmatch("[0-9]{1,9}", field)]
    if len(runs) < len(fields) or sum(runs) != window.size:
        raise InputError(f"{place}: its rle is not run lengths that fill {width}x{height} pixels")
    window.ravel()[:] = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    bitmap = _cropped(window, left, top)
    return bitmap.box, bitmap


def _joined(
    outlines: Sequence[tuple[np.ndarray, Shape | None]], place: str
) -> tuple[np.ndarray, Shape | None]:
    if len(outlines) == 1:
        return outlines[0]
    box = boxes.enclose(np.reshape([own for own, _ in outlines], (-1, 2)))
    parts = [part for _, own in outlines if isinstance(own, Polygons) for part in own.parts]
    bitmaps = [own for _, own in outlines if isinstance(own, Bitmap)]
    if not bitmaps:
        return box, Polygons(tuple(parts))
    (left, top), (right, bottom) = map(int, np.floor(box[:2])), map(int, np.ceil(box[2:]))
    window = _window(right - left, bottom - top, place)
    for part in parts:  # OpenCV's coordinates are pixel centres, here in sixteenths.
        cv2.fillPoly(window, [((part - (left, top) - 0.5) * 16).astype(np.int32)], 1, shift=4)
    for own in bitmaps:
        height, width = own.pixels.shape
        window[own.y - top :, own.x - left :][:height, :width] |= own.pixels
    return box, _cropped(window, left, top)


def _window(width: int, height: int, place: str) -> np.ndarray:
    if min(width, height) < 1 or width * height > images.MAX_PIXELS:
        raise InputError(f"{place}: no image can hold a mask of {width}x{height} pixels")
    return np.zeros((height, width), np.uint8)


def _cropped(window: np.ndarray, left: int, top: int) -> Bitmap:
    bitmap = Bitmap.crop(window)
    return Bitmap(bitmap.pixels, bitmap.x + left, bitmap.y + top)
