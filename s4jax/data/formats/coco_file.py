"""What a COCO JSON file says, whether or not its images are at hand."""

import codecs
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import ijson
import numpy as np
from etils import epath

from s4jax.data.dataset import Problem
from s4jax.data.formats import cvat_attributes, unsupported_formats
from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.lazy import Mapped, shelve
from s4jax.data.formats.listing import Labels
from s4jax.data.images import MAX_PIXELS
from s4jax.errors import InputError
from s4jax.geometry import boxes, rle
from s4jax.geometry.shapes import Polygons, Shape
from s4jax.structures import Objects, State

MAX_MASK_SIDE = 2**20

_WRONG_FORM = (AttributeError, OverflowError, RecursionError, TypeError, ValueError)
_ALL_CROWDS = "every object has iscrowd=1: ignored; set iscrowd=0 on those to train on"
_CVAT_MASK = "CVAT mask has iscrowd=1, as all its masks do: kept as an object"
_MIN_POLYGON_COORDINATES = 6


@dataclass(frozen=True)
class Image:
    place: str
    file: str
    id: str
    labels: Callable[[], Labels] | None
    """None in a file with no annotations, such as COCO's test splits."""


@dataclass(frozen=True)
class LabelFile:
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]
    images: Sequence[Image]
    problems: tuple[Problem, ...] = ()

    @classmethod
    def read(cls, path: epath.Path) -> Self:
        content = read_lists(path)
        if "categories" not in content:
            unsupported_formats.reject_file(path)
            raise InputError(f"{path}: not a COCO label file: 'categories' is missing")
        with blame(str(path)):
            names = {int(own["id"]): _category_name(own) for own in content["categories"]}
            problems = [
                Problem("parent category has no objects: dropped", f"{path}, {names.pop(id)!r}")
                for id in _find_unused_parents(content)
            ]
            ids = {names[category]: category for category in sorted(names)}
            positions = {name: position for position, name in enumerate(ids)}
            classes = {category: positions[name] for category, name in names.items()}
            images = _images(str(path), content, classes)
            annotations = content.get("annotations")
            if annotations and all(map(_is_crowd, annotations)):
                problems.append(Problem(_ALL_CROWDS, str(path), len(annotations)))
            return cls(tuple(ids), tuple(ids.values()), images, tuple(problems))


def parse_shape(segmentation: Any, size: tuple[float, float] | None) -> Shape | None:
    """`size` is the image's height and width, if they are stated."""
    if segmentation is None:
        return None
    if isinstance(segmentation, dict):
        require_drawable(*segmentation["size"])
        if size and tuple(stated := segmentation["size"]) != size:
            raise ValueError(f"the mask's size is {stated}, but the image's is {[*map(int, size)]}")
        return rle.decode(segmentation)
    if _is_flat_polygon(segmentation):
        segmentation = [segmentation]
    parts = [np.array(part, np.float32) for part in segmentation or () if part != []]
    if any(part.size % 2 for part in parts):
        raise ValueError("segmentation is not a list of polygons, each [x, y, x, y, ...]")
    return Polygons(tuple(part.reshape(-1, 2) for part in parts)) if parts else None


def _is_flat_polygon(segmentation: Any) -> bool:
    return (
        isinstance(segmentation, list)
        and len(segmentation) >= _MIN_POLYGON_COORDINATES
        and not isinstance(segmentation[0], list)
    )


def require_drawable(height: int, width: int) -> None:
    """The time and memory that a mask takes follow from its stated size alone."""
    sides_fit = 1 <= height <= MAX_MASK_SIDE and 1 <= width <= MAX_MASK_SIDE
    if not sides_fit or height * width > MAX_PIXELS:
        raise ValueError(
            f"a mask of {width}x{height} is past the limits of 1 to {MAX_MASK_SIDE:,} pixels a "
            f"side and {MAX_PIXELS // 10**6} megapixels"
        )


class blame:
    """Blames `place` for JSON of the wrong form. As a generator, it would cost as much as reading
    the entry does."""

    def __init__(self, place: str) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error is None or isinstance(error, InputError):
            return
        if isinstance(error, KeyError):
            raise InputError(f"{self._place}: {error} is missing") from error
        if isinstance(error, _WRONG_FORM):
            raise InputError(f"{self._place}: not as the COCO format has it: {error}") from error


def read_lists(path: epath.Path) -> dict[str, Sequence[Any]]:
    """Those of COCO's lists that the file has. It is never whole in memory."""
    lists: dict[str, Sequence[Any]] = {}
    for key in ("categories", "images", "annotations"):
        with blame(f"{path}, {key}"):
            items = shelve(stream(path, f"{key}.item"))
            whole = [] if items else list(stream(path, key))
            if whole not in ([], [[]]):
                raise ValueError("expected a list")
        if items or whole:
            lists[key] = items
    return lists


def stream(path: epath.Path, prefix: str) -> Iterator[Any]:
    """The JSON values at `prefix`, as ijson spells it."""
    with path.open("rb") as file:
        file.seek(len(codecs.BOM_UTF8) * (file.read(3) == codecs.BOM_UTF8))
        try:
            yield from ijson.items(file, prefix, use_float=True)
        except (ijson.JSONError, RecursionError, UnicodeError) as error:
            raise InputError(f"{path}: not valid JSON: {error}") from error


def _category_name(category: Any) -> str:
    name = category.get("name")
    if name in (None, ""):
        raise ValueError(f"category {category['id']} has no name")
    return tidy(str(name))


def _find_unused_parents(content: Mapping[str, Sequence[Any]]) -> set[int]:
    """Returns the ids of root categories that group all others and have no annotation.

    Roboflow adds one, named after the project, to every export.
    """
    roots, parent_names = [], set()
    for category in content["categories"]:
        if category.get("supercategory") in (None, "", "none"):
            roots.append(category)
        else:
            parent_names.add(category["supercategory"])
    if len(roots) != 1 or parent_names != {roots[0]["name"]}:
        return set()
    used_ids = {int(annotation["category_id"]) for annotation in content.get("annotations", ())}
    return {int(roots[0]["id"])} - used_ids


def _id(value: str | float) -> str:
    """Data frames turn 42 into 42.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _images(path: str, content: Any, classes: Mapping[int, int]) -> Sequence[Image]:
    """Only the annotations' positions, grouped by image, stay in memory."""
    images, annotations = content["images"], content.get("annotations", [])
    owners = np.fromiter(_owners(path, annotations, _rows_by_id(path, images)), np.int32)
    positions = np.argsort(owners, kind="stable")
    ends = np.bincount(owners + 1, minlength=len(images) + 1).cumsum()

    def labels(row: int, place: str, size: tuple[float, float] | None) -> Labels:
        own = positions[ends[row] : ends[row + 1]].tolist()
        places = [f"{path}, annotations[{at}]" for at in own]
        located = [(annotations[at], x) for at, x in zip(own, places, strict=True)]
        rows = [_row(annotation, classes, size, location) for annotation, location in located]
        problems = [Problem(_CVAT_MASK, path) for item, _ in located if _is_cvat_mask(item)]
        columns = {name: [each[name] for each in rows] for name in (rows[0] if rows else ())}
        return Labels(place, Objects.of(**columns), places, size, problems=problems)

    def image(row: int) -> Image:
        with blame(place := f"{path}, images[{row}]"):
            stated = images[row]
            name, id = str(stated["file_name"]), _id(stated["id"])
            own = functools.partial(labels, row, place, _size(stated))
        return Image(place, name, id, own if "annotations" in content else None)

    return Mapped(image, range(len(images)))


def _rows_by_id(path: str, images: Sequence[Any]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, image in enumerate(images):
        with blame(f"{path}, images[{row}]"):
            if rows.setdefault(_id(image["id"]), row) != row:
                raise ValueError(f"an earlier image has the id {image['id']} too")
    return rows


def _owners(path: str, annotations: Sequence[Any], rows: Mapping[str, int]) -> Iterator[int]:
    for position, annotation in enumerate(annotations):
        with blame(f"{path}, annotations[{position}]"):
            if (row := rows.get(_id(annotation["image_id"]))) is None:
                raise ValueError(f"no image has the id {annotation['image_id']}")
        yield row


def _size(image: Any) -> tuple[float, float] | None:
    if not image.get("height"):
        return None
    height, width = float(image["height"]), float(image["width"])
    if not math.isfinite(height + width):
        raise ValueError(f"the size is {width}x{height}")
    return height, width


def _get_attributes(annotation: Any) -> Mapping[str, Any]:
    attributes = annotation.get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def _is_cvat_mask(annotation: Any) -> bool:
    """CVAT writes `iscrowd` 1 to mean "RLE", and an `occluded` attribute on every annotation."""
    return (
        annotation.get("iscrowd") == 1
        and isinstance(annotation.get("segmentation"), dict)
        and "occluded" in (attributes := _get_attributes(annotation))
        and not cvat_attributes.is_ignored(attributes)
    )


def _is_crowd(annotation: Any) -> bool:
    return bool(int(annotation.get("iscrowd") or 0)) and not _is_cvat_mask(annotation)


def _outline(annotation: Any, size: tuple[float, float] | None) -> tuple[list[float], Shape | None]:
    """CVAT states a rotated box as it was before the turn, with the angle among its attributes."""
    shape = parse_shape(annotation.get("segmentation"), size)
    if shape and annotation.get("bbox") in (None, [], [0, 0, 0, 0]):
        if isinstance(shape, Polygons):
            return boxes.enclose(np.concatenate(shape.parts)).tolist(), shape
        return shape.box.tolist(), shape
    stated = np.array(annotation["bbox"], float)
    if stated.shape != (4,):
        raise ValueError(f"bbox is {annotation['bbox']}, not [x, y, width, height]")
    x, y, width, height = stated.tolist()
    box = [x, y, x + width, y + height]
    degrees = _get_attributes(annotation).get("rotation")
    if shape or not isinstance(degrees, int | float) or degrees % 360 == 0:
        return box, shape
    corners = cvat_attributes.rotate_box(np.array(box), degrees)
    return boxes.enclose(corners).tolist(), Polygons((corners,))


def _row(
    annotation: Any, classes: Mapping[int, int], size: tuple[float, float] | None, place: str
) -> dict[str, Any]:
    with blame(place):
        if (label := classes.get(int(annotation["category_id"]))) is None:
            raise ValueError(f"no category has the id {annotation['category_id']}")
        (box, shape), area = _outline(annotation, size), annotation.get("area")
        is_ignored = (
            _is_crowd(annotation)
            or int(annotation.get("ignore") or 0)
            or cvat_attributes.is_ignored(_get_attributes(annotation))
        )
        return {
            "boxes": box,
            "classes": label,
            "states": State.IGNORE if is_ignored else State.POSITIVE,
            "areas": math.nan if area is None else float(area),
            "shapes": shape,
        }
