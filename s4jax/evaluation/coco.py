"""COCO's average precision for boxes and masks, by faster-coco-eval."""

import functools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from faster_coco_eval.core import mask

from s4jax.data.formats.coco_file import require_drawable
from s4jax.errors import InputError
from s4jax.evaluation.matches import Outcome
from s4jax.evaluation.scores import Scores
from s4jax.evaluation.truth import Truth
from s4jax.geometry import boxes, rle
from s4jax.geometry.ragged import owners
from s4jax.geometry.shapes import Bitmap, Polygons, Shape
from s4jax.structures import Detections, Objects, State

_log = logging.getLogger(__name__)

IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)

_SIZES = 4
_LIMIT = 100
_FAR = 4  # In lengths of the image's longer side.
type _Entry = dict[str, Any]


def evaluate(
    truths: Sequence[Truth], detections: Sequence[Detections], classes: Sequence[str]
) -> Scores:
    truths, detections = in_id_order(truths, detections)
    labels = _Rows.of([truth.objects for truth in truths])
    results, limit = _Rows.of(detections), detection_limit(truths)
    precision_of = functools.partial(_precision, truths, labels, results, len(classes), limit)
    precision = precision_of(masks=False)
    values = _summarise(precision)
    wanted = labels.table.states == State.POSITIVE
    if any(labels.table.shapes[wanted]) and any(results.table.shapes):
        of_masks = _summarise(precision_of(masks=True))
        values |= {f"mask_{key}": value for key, value in of_masks.items()}
    per_class = {name: _mean(precision[:, :, label, 0]) for label, name in enumerate(classes)}
    return Scores(values, per_class, float(precision[..., 0].mean()))


def in_id_order(
    truths: Sequence[Truth], detections: Sequence[Detections]
) -> tuple[list[Truth], list[Detections]]:
    """COCO ranks detections with equal scores by their images' ids."""
    pairs = zip(truths, detections, strict=True)
    ordered = sorted(pairs, key=lambda pair: (len(pair[0].source.id), pair[0].source.id))
    return [truth for truth, _ in ordered], [found for _, found in ordered]


def detection_limit(truths: Sequence[Truth]) -> int:
    """How many detections of a class count in an image: COCO's 100, or more for denser data."""
    dense = (truth for truth in truths if len(truth.objects) > _LIMIT)
    return int(max([_LIMIT, *(truth.count_wanted(1).max() for truth in dense)]))


def match_image(truth: Truth, found: Detections, limit: int) -> np.ndarray:
    """The box matching behind `ap`, which the library does not hand out image by image.

    A detection takes the free object that it overlaps most, or failing that hides in a crowd.
    """
    objects, crowds = truth.wanted[::-1], truth.ignored  # Reversed: COCO gives ties to the last.
    regions = found.boxes.astype(float)
    iou = boxes.iou(regions, objects.boxes) * (found.classes[:, None] == objects.classes)
    inside = boxes.coverage(regions, crowds.boxes) * (found.classes[:, None] == crowds.classes)
    hidden = inside.max(axis=1, initial=0)[:, None] >= IOUS
    outcomes = np.where(hidden, Outcome.IGNORED, Outcome.FALSE_ALARM).astype(np.int8)
    free = np.ones((len(IOUS), len(objects)), bool)
    for row in np.flatnonzero((iou >= IOUS[0]).any(axis=1)):
        offers = iou[row] * free
        hit = offers.max(axis=1) >= IOUS
        free[hit, offers.argmax(axis=1)[hit]] = False
        outcomes[row, hit] = Outcome.HIT
    for label in np.unique(found.classes):
        outcomes[np.flatnonzero(found.classes == label)[limit:]] = Outcome.IGNORED
    return outcomes


def to_xywh(corners: np.ndarray) -> list:
    """One box or many, as COCO's files have them."""
    exact = corners.astype(float)
    return np.concatenate([exact[..., :2], boxes.sizes(exact)], axis=-1).tolist()


def _summarise(precision: np.ma.MaskedArray) -> dict[str, float | None]:
    return {
        "ap": _mean(precision[..., 0]),
        "ap50": _mean(precision[0, ..., 0]),
        "ap75": _mean(precision[5, ..., 0]),
        "ap_small": _mean(precision[..., 1]),
        "ap_medium": _mean(precision[..., 2]),
        "ap_large": _mean(precision[..., 3]),
    }


def _mean(precision: np.ma.MaskedArray) -> float | None:
    return float(precision.mean()) if precision.count() else None


def _precision(
    truths: Sequence[Truth],
    labels: "_Rows[Objects]",
    results: "_Rows[Detections]",
    class_count: int,
    limit: int,
    masks: bool,
) -> np.ma.MaskedArray:
    """[IoUs, recalls, classes, sizes (all, small, medium, large)], masked where there is no
    ground truth.

    The library's time and memory grow with images times classes, so it is given one class at a
    time, and only the images that have it.
    """
    ranked = np.argsort(-results.table.scores, kind="stable")
    judged = labels.table.states != State.HARD_NEGATIVE

    def of_class(label: int) -> np.ndarray:
        own = labels.where(judged & (labels.table.classes == label))
        found = results.where(ranked[results.table.classes[ranked] == label])
        if not len(own.images):
            return np.full((len(IOUS), len(RECALLS), _SIZES), -1.0)
        images = [
            {"id": i, "height": truths[i].height, "width": truths[i].width}
            for i in np.union1d(own.images, found.images).tolist()
        ]
        evaluation = _Evaluation(
            _index(images, _labels(own, truths, masks)),
            _index(images, _results(found, truths, masks)),
            "segm" if masks else "bbox",
            print_function=_log.debug,
        )
        evaluation.params.maxDets = [limit]
        evaluation.evaluate()
        evaluation.accumulate()
        return evaluation.eval["precision"][:, :, 0, :, 0]

    return np.ma.masked_less(np.stack([of_class(label) for label in range(class_count)], 2), 0)


class _Evaluation(COCOeval_faster):
    """For one class, whose detections come ranked. The library would look each image's up and
    sort them, which takes longer than their IoUs do."""

    def computeIoU(self, image: int, _category: int) -> np.ndarray:
        key = "bbox" if self.params.iouType == "bbox" else "segmentation"
        labels = self.cocoGt.imgToAnns[image]
        found = self.cocoDt.imgToAnns[image][: self.params.maxDets[-1]]
        crowds = [label["iscrowd"] for label in labels]
        return mask.iou([each[key] for each in found], [label[key] for label in labels], crowds)


@dataclass(frozen=True)
class _Rows[Table: (Objects, Detections)]:
    """The objects or detections of all images, with each one's position among the images."""

    table: Table
    images: np.ndarray

    @classmethod
    def of(cls, tables: Sequence[Table]) -> "_Rows[Table]":
        return cls(tables[0].join(tables), owners(tables))

    def where(self, kept: np.ndarray) -> "_Rows[Table]":
        return _Rows(self.table[kept], self.images[kept])


def _labels(rows: _Rows[Objects], truths: Sequence[Truth], masks: bool) -> list[_Entry]:
    entries = _regions(rows, truths, masks)
    crowds, areas = (rows.table.states == State.IGNORE).tolist(), rows.table.areas.tolist()
    for entry, is_crowd, area in zip(entries, crowds, areas, strict=True):
        entry.update(iscrowd=int(is_crowd), area=entry["area"] if math.isnan(area) else area)
    return entries


def _results(rows: _Rows[Detections], truths: Sequence[Truth], masks: bool) -> list[_Entry]:
    entries = _regions(rows, truths, masks)
    for entry, score in zip(entries, rows.table.scores.tolist(), strict=True):
        entry["score"] = score
    return entries


def _regions(rows: _Rows, truths: Sequence[Truth], masks: bool) -> list[_Entry]:
    """Each row's image, and its box or mask with that one's area. No shape means a full box."""
    table, images = rows.table, rows.images.tolist()
    if masks:
        stated = zip(table.shapes, table.boxes, images, strict=True)
        regions = [_mask(shape, box, truths[image]) for shape, box, image in stated]
        key, areas = "segmentation", [float(mask.area(runs)) for runs in regions]
    else:
        key, regions, areas = "bbox", to_xywh(table.boxes), boxes.area(table.boxes).tolist()
    # Ids start from 1, because the evaluator reads a match with id 0 as no match.
    return [
        {"id": i, "image_id": image, "category_id": 0, key: region, "area": area}
        for i, (image, region, area) in enumerate(zip(images, regions, areas, strict=True), 1)
    ]


def _mask(shape: Shape | None, box: np.ndarray, truth: Truth) -> _Entry:
    """Labels come as they were written. The library would walk along a polygon's edges wherever
    they lead, and would take two points for a box."""
    try:
        require_drawable(truth.height, truth.width)
    except ValueError as error:
        raise InputError(f"{truth.source.file}: {error}") from error
    if not isinstance(shape, Bitmap):
        far = _FAR * max(truth.height, truth.width)
        parts = [part for part in shape.parts if len(part) >= 3] if shape else []
        outlines = parts or [boxes.corners(box)]
        shape = Polygons(tuple(np.nan_to_num(part).clip(-far, far) for part in outlines))
    return rle.encode(shape, truth.height, truth.width)


def _index(images: list[_Entry], annotations: list[_Entry]) -> COCO:
    return COCO({"images": images, "categories": [{"id": 0}], "annotations": annotations})
