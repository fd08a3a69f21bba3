"""YOLO results: a text file per image, with `class x y width height [score]` on each line."""

import dataclasses
import logging
import re
from collections.abc import Sequence

import numpy as np
from etils import epath

from s4jax.data.formats import clues, text_lines
from s4jax.errors import InputError
from s4jax.evaluation.results import lookup
from s4jax.evaluation.results.categories import Category, CategoryIndex, UnmappedResults
from s4jax.evaluation.truth import Truth
from s4jax.structures import Detections

_log = logging.getLogger(__name__)

_FIRST_LINE = re.compile(r"\d+(\.0*)?([ \t]+[-+\d.eE]+){4}")
_MAX_NORMALIZED_VALUE = 1.5  # Boxes may extend past the image, but pixel values are far larger.


def is_yolo(directory: epath.Path, file_names: Sequence[str]) -> bool:
    """Whether the first non-empty file starts with an integer and space-separated numbers."""
    heads = filter(None, (clues.head(directory / name) for name in file_names))
    return bool(_FIRST_LINE.match(next(heads, "")))


def read(
    directory: epath.Path, file_names: Sequence[str], truths: Sequence[Truth]
) -> UnmappedResults:
    """Reads boxes in normalized centre-size form. An image without a file has no detections."""
    paths = lookup.Images(truths).match_files(directory, file_names, r"^labels/")
    category_index, detections = CategoryIndex(), [Detections.of()] * len(truths)
    first_locations: dict[int, str] = {}  # By field count.
    for image_index, path in paths.items():
        rows, classes = [], []
        for line_number, line in text_lines.read(path):
            values = _parse_line(line, location := f"{path}, line {line_number}")
            first_locations.setdefault(len(values), location)
            classes.append(category_index.add(Category(int(values[0])), location))
            rows.append([*values[1:], 1][:5])
        table, truth = np.reshape(rows, (-1, 5)), truths[image_index]
        centres, half_sizes = table[:, :2], table[:, 2:4] / 2
        corners = np.hstack([centres - half_sizes, centres + half_sizes])
        corners *= (truth.width, truth.height) * 2
        detections[image_index] = Detections.of(corners, classes, scores=table[:, 4])
    if len(first_locations) > 1:
        raise InputError(f"{first_locations[5]}: has no score, but {first_locations[6]} has one")
    if 5 in first_locations:
        _log.warning("%s: the results have no scores (save_conf), so all are 1.", directory)
    return dataclasses.replace(category_index.build_results(directory, detections), first_ids=(0,))


def _parse_line(line: str, location: str) -> list[float]:
    message = (
        f"{location}: expected a YOLO box, `class x y width height [score]` with values in [0, 1], "
        f"but found {line[:80]!r}. Convert polygons, keypoints or tracks to COCO results."
    )
    try:
        values = [float(field) for field in line.split()]
    except ValueError as error:
        raise InputError(message) from error
    is_in_range = all(0 <= value <= _MAX_NORMALIZED_VALUE for value in values[1:])
    if len(values) not in (5, 6) or not is_in_range or not values[0].is_integer():
        raise InputError(message)
    return values
