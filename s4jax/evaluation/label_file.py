"""Ground truth from a COCO label file alone, for scoring results where the images are absent."""

import itertools
import logging

from etils import epath

from s4jax.data import cleaning
from s4jax.data.dataset import Problem
from s4jax.data.formats.coco_file import Image, LabelFile
from s4jax.data.summary import describe
from s4jax.errors import InputError
from s4jax.evaluation.truth import Truth
from s4jax.geometry import boxes
from s4jax.structures import Source

_log = logging.getLogger(__name__)


def read(path: epath.PathLike) -> tuple[list[Truth], tuple[str, ...], tuple[int, ...]]:
    """The truths, classes and category ids. As in pycocotools, no box is clipped."""
    content = LabelFile.read(epath.Path(path))
    truths, problems = [], list(content.problems)
    for truth, image_problems in map(_read_truth, content.images):
        truths.append(truth)
        problems += image_problems
    if problems:
        _log.warning("%s:\n%s", path, "\n".join(describe(problems)))
    return truths, content.classes, content.category_ids


def _read_truth(image: Image) -> tuple[Truth, list[Problem]]:
    labels = image.labels() if image.labels else None
    if labels is None or labels.size is None:
        raise InputError(f"{image.place}: scoring needs the image's size and its annotations")
    height, width = map(int, labels.size)
    objects, is_swapped = cleaning.reorder_corners(labels.objects)
    has_area = (boxes.sizes(objects.boxes) > 0).all(axis=1)
    masks = {cleaning.NO_AREA: ~has_area, cleaning.SWAPPED_CORNERS: has_area & is_swapped}
    problems = list(labels.problems)
    for kind, mask in masks.items():
        problems += [
            Problem(kind, location) for location in itertools.compress(labels.places, mask)
        ]
    objects = objects if has_area.all() else objects[has_area]
    return Truth(Source(image.file, image.id), height, width, objects), problems
