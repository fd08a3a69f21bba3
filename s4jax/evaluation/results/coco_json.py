"""COCO results: a list of detections, bare or as the `annotations` of a COCO file."""

import array
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from etils import epath

from s4jax import files
from s4jax.data.formats import clues
from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.coco_file import blame, parse_shape, read_lists, stream
from s4jax.evaluation.coco import to_xywh
from s4jax.evaluation.results import lookup
from s4jax.evaluation.results.categories import (
    Category,
    CategoryIndex,
    UnmappedResults,
    parse_category_table,
)
from s4jax.evaluation.truth import Truth
from s4jax.geometry import boxes, rle
from s4jax.geometry.shapes import Bitmap, Polygons, Shape
from s4jax.structures import Detections, Example, Source

FILE = "results.json"

_LARGEST = float(np.finfo(np.float32).max)
_PLAIN_NUMBERS = {int, float}


def read(path: epath.Path, truths: Sequence[Truth]) -> UnmappedResults:
    """Names outrank ids where the file has both, since each tool numbers things its own way."""
    images, category_index = lookup.Images(truths), CategoryIndex()
    entries, declared_names = _read_entries(path)
    rows, labels, shapes = array.array("i"), array.array("i"), []
    corners, scores, prefix = array.array("f"), array.array("f"), f"{path}, result"
    for number, entry in enumerate(entries, start=1):
        with blame(place := f"{prefix} {number}"):
            rows.append(row := _image(entry, images, place))
            labels.append(category_index.add(_parse_category(entry, declared_names), place))
            shapes.append(_shape(entry.get("segmentation"), truths[row]))
            corners.extend(_box(entry, shapes[-1]))
            scores.extend(_numbers(entry, "score", 1))
    table = Detections.of(corners, labels, scores=scores, shapes=shapes)
    results = category_index.build_results(path, table.split(np.asarray(rows), len(truths)))
    return dataclasses.replace(results, declared_names=declared_names)


def write(
    path: epath.Path,
    predictions: Iterable[tuple[Example, Detections]],
    classes: Sequence[str],
    category_ids: Sequence[int],
) -> None:
    entries = (entry for pair in predictions for entry in describe(*pair, classes, category_ids))
    with files.publishing(path) as file:
        file.write(b"[")
        for number, entry in enumerate(entries):
            file.write((b",\n" if number else b"\n") + json.dumps(entry).encode())
        file.write(b"\n]\n")


def _read_entries(path: epath.Path) -> tuple[Iterable[Any], dict[int, str]]:
    """Returns the results, with file names from the file's image table, and its category names."""
    if clues.head(path).startswith("["):
        return stream(path, "item"), {}
    with blame(str(path)):
        tables = read_lists(path)
        images = {
            lookup.plain_id(image["id"]): {"file_name": image["file_name"]}
            for image in tables.get("images", [])
            if "file_name" in image
        }
        annotations = tables["annotations"]
        declared_names = parse_category_table(tables.get("categories", []))

    def iterate_entries() -> Iterator[Any]:
        with blame(str(path)):
            for entry in annotations:
                yield images.get(lookup.plain_id(entry.get("image_id")), {}) | entry

    return iterate_entries(), declared_names


def _image(entry: dict[str, Any], images: lookup.Images, place: str) -> int:
    if "file_name" in entry:
        source = Source(str(entry["file_name"]), frame=int(entry.get("frame", -1)))
        return images.by_source(source, place)
    return images.by_id(entry["image_id"], place)


def _parse_category(entry: dict[str, Any], declared_names: Mapping[int, str]) -> Category:
    name = entry.get("category_name")
    if name not in (None, ""):
        text = lookup.plain_id(entry.get("category_id"))
        return Category(int(text) if text.isdecimal() else None, tidy(str(name)))
    text = lookup.plain_id(entry["category_id"])
    if not text.removeprefix("-").isdecimal():
        raise ValueError(f"category_id must be an integer, not {json.dumps(entry['category_id'])}")
    return Category(int(text), declared_names.get(int(text)))


def _shape(segmentation: Any, truth: Truth) -> Shape | None:
    shape = parse_shape(segmentation, (truth.height, truth.width))
    parts = shape.parts if isinstance(shape, Polygons) else ()
    if not all(len(part) >= 3 and np.isfinite(part).all() for part in parts):
        raise ValueError("segmentation must be a list of polygons with three points or more")
    return shape


def _box(entry: dict[str, Any], shape: Shape | None) -> Sequence[float]:
    """A result with a mask needs no box."""
    if isinstance(shape, Polygons) and not entry.get("bbox"):
        return boxes.enclose(np.concatenate(shape.parts)).tolist()
    if isinstance(shape, Bitmap) and not entry.get("bbox"):
        return shape.box.tolist()
    x, y, width, height = _numbers(entry, "bbox", 4)
    if width < 0 or height < 0:
        raise ValueError(f"bbox {entry['bbox']} has a negative width or height")
    return x, y, x + width, y + height


def _numbers(entry: dict[str, Any], key: str, count: int) -> list[float]:
    values = entry[key] if isinstance(entry[key], list) else [entry[key]]
    if not _PLAIN_NUMBERS.issuperset(map(type, values)):
        values = np.asarray(values, float).ravel().tolist()
    if len(values) != count or not sum(map(abs, values)) <= _LARGEST:
        raise ValueError(f"{key} must be {count} finite number(s), not {json.dumps(entry[key])}")
    return values


def describe(
    example: Example, found: Detections, classes: Sequence[str], category_ids: Sequence[int]
) -> Iterator[dict[str, Any]]:
    source = example.source
    image_id = source.id or lookup.plain_id(lookup.image_name(source))
    image = {
        "image_id": int(image_id) if re.fullmatch("0|[1-9][0-9]*", image_id) else image_id,
        "file_name": source.file,
        **({"frame": source.frame} if source.frame >= 0 else {}),
    }
    columns = found.boxes, found.classes, found.scores, found.shapes
    for box, label, score, shape in zip(*columns, strict=True):
        entry = image | {
            "category_id": int(category_ids[label]),
            "category_name": classes[label],
            "bbox": to_xywh(box),
            "score": float(score),
        }
        if isinstance(shape, Polygons):
            entry["segmentation"] = [part.ravel().tolist() for part in shape.parts]
        elif shape is not None:
            entry["segmentation"] = rle.encode(shape, example.height, example.width)
        yield entry
