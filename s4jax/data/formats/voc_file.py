"""Parses one PASCAL VOC XML file, including the shapes that labelling tools add to the format."""

import itertools
import math
from xml.etree.ElementTree import Element

import numpy as np
from etils import epath

from s4jax.data.dataset import Problem
from s4jax.data.formats import cvat_attributes, limits, xml_file
from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.listing import Labels
from s4jax.errors import InputError
from s4jax.geometry import boxes
from s4jax.geometry.shapes import Polygons
from s4jax.structures import Objects, State

_DIFFICULT = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}
# Tools disagree on the unit, the direction and the centre of these rotations.
_AMBIGUOUS_ROTATION_TAGS = ("angle", "rotation")


def read_class_names(path: epath.Path) -> list[str]:
    elements = _index_objects(_parse(path), path)
    return [tidy(_get_text(element, "name", location)) for location, element in elements.items()]


def read_labels(path: epath.Path, classes: list[str]) -> Labels:
    root = _parse(path)
    elements = _index_objects(root, path)
    corners, shapes, class_indices, states, problems = [], [], [], [], []
    for location, element in elements.items():
        box, shape = _parse_geometry(element, location)
        corners.append(box)
        shapes.append(shape)
        class_indices.append(classes.index(tidy(_get_text(element, "name", location))))
        states.append(_parse_state(element, location))
        if shape is None and any(map(len, element.findall("polygon"))):
            problems.append(Problem("<polygon> has no <x1>, <y1>, …: only its box kept", location))
    objects = Objects.of(corners, class_indices, shapes=shapes, states=states)
    size = _parse_size(root, str(path))
    return Labels(str(path), objects, list(elements), size, problems=problems)


def _parse(path: epath.Path) -> Element:
    return xml_file.read(path, "annotation", "a VOC file", limits.MAX_SMALL_FILE)


def _index_objects(root: Element, path: epath.Path) -> dict[str, Element]:
    """Returns each <object> by its location. A <part> is nested deeper, and is not an object."""
    elements = root.findall("object")
    if not elements and root.find(".//bndbox") is not None:
        raise InputError(f"{path}: has <bndbox> elements, but no <object> directly in <annotation>")
    return {f"{path}, object {number}": item for number, item in enumerate(elements, start=1)}


def _parse_geometry(element: Element, location: str) -> tuple[np.ndarray, Polygons | None]:
    """Returns an object's axis-aligned box, and its polygon or rotated box if it has one."""
    _reject_ambiguous_rotation(element, location)
    if any(map(len, element.findall("robndbox"))):
        points = _parse_rotated_box(element, location)
        return boxes.enclose(points), Polygons((points,))
    polygons = [item for item in element.findall("polygon") if item.find("x1") is not None]
    parts = tuple(_parse_polygon(polygon, location) for polygon in polygons)
    if parts and element.find("bndbox") is None:
        return boxes.enclose(np.concatenate(parts)), Polygons(parts)
    box = _parse_box(element, location)
    if parts:
        return box, Polygons(parts)
    if degrees := _parse_cvat_rotation(element, location):
        points = cvat_attributes.rotate_box(box, degrees)
        return boxes.enclose(points), Polygons((points,))
    return box, None


def _reject_ambiguous_rotation(element: Element, location: str) -> None:
    parents = (element, *element.findall("bndbox"))
    for parent, tag in itertools.product(parents, _AMBIGUOUS_ROTATION_TAGS):
        if parent.findtext(tag, "").strip() and (angle := _parse_number(parent, tag, location)):
            raise InputError(f"{location}: <{tag}> is {angle:g}; write rotated boxes as <robndbox>")


def _parse_box(element: Element, location: str) -> np.ndarray:
    """Converts 1-based inclusive pixel indices to pixel edges. Swapped corners stay swapped."""
    tags = ("xmin", "ymin", "xmax", "ymax")
    x0, y0, x1, y1 = (_parse_number(element, f"bndbox/{tag}", location) for tag in tags)
    return np.array([x0 - (x0 <= x1), y0 - (y0 <= y1), x1 - (x0 > x1), y1 - (y0 > y1)])


def _parse_rotated_box(element: Element, location: str) -> np.ndarray:
    """Returns the corners of roLabelImg's <robndbox>, whose angle is in clockwise radians."""
    tags = ("cx", "cy", "w", "h", "angle")
    x, y, width, height, angle = (_parse_number(element, f"robndbox/{t}", location) for t in tags)
    if not abs(angle) <= 2 * math.pi + 1e-3:
        raise InputError(f"{location}: <robndbox/angle> is {angle:g}, but must be in radians")
    box = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    return cvat_attributes.rotate_box(box, math.degrees(angle))


def _parse_polygon(polygon: Element, location: str) -> np.ndarray:
    """Converts <x1>, <y1>, <x2>, … from 1-based pixel indices to pixel centres."""
    values = {child.tag: _convert_number(child.text, child.tag, location) for child in polygon}
    numbers = range(1, (len(polygon) + 1) // 2 + 1)
    try:
        return np.array([(values[f"x{n}"], values[f"y{n}"]) for n in numbers], np.float32) - 0.5
    except KeyError as error:
        raise InputError(f"{location}: <polygon> has no <{error.args[0]}>") from error


def _parse_cvat_rotation(element: Element, location: str) -> float:
    """Returns the `rotation` attribute in [0, 360). Text, such as "left", is a user's attribute."""
    try:
        degrees = float(_get_attributes(element).get("rotation", 0))
    except ValueError:
        return 0
    if not math.isfinite(degrees):
        raise InputError(f"{location}: the attribute rotation is {degrees}, not a finite number")
    return degrees % 360


def _get_attributes(element: Element) -> dict[str, str]:
    attributes = [item for parent in element.findall("attributes") for item in parent]
    return {item.findtext("name", "").strip(): item.findtext("value", "") for item in attributes}


def _parse_state(element: Element, location: str) -> State:
    difficult = element.findtext("difficult", "").strip().lower()
    if difficult not in _DIFFICULT:
        raise InputError(f"{location}: <difficult> is {difficult!r}, not 0 or 1")
    is_ignored = _DIFFICULT[difficult] or cvat_attributes.is_ignored(_get_attributes(element))
    return State.IGNORE if is_ignored else State.POSITIVE


def _parse_size(root: Element, location: str) -> tuple[float, float] | None:
    if not root.findtext("size/height", "").strip():
        return None
    return _parse_number(root, "size/height", location), _parse_number(root, "size/width", location)


def _parse_number(element: Element, tag: str, location: str) -> float:
    return _convert_number(_get_text(element, tag, location), tag, location)


def _convert_number(text: str | None, tag: str, location: str) -> float:
    try:
        return float(text or "")
    except ValueError as error:
        raise InputError(f"{location}: <{tag}> is {text!r}, not a number") from error


def _get_text(element: Element, tag: str, location: str) -> str:
    text = element.findtext(tag, "").strip()
    if not text:
        raise InputError(f"{location}: <{tag}> is missing or empty")
    return text
