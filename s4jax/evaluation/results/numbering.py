"""Determines which class each unnamed category id of a results file denotes."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from s4jax.errors import InputError
from s4jax.evaluation.results.categories import UnmappedResults, format_categories, format_list
from s4jax.evaluation.truth import Truth
from s4jax.geometry import boxes

_log = logging.getLogger(__name__)

_MATCH_IOU_THRESHOLD = 0.5
_MIN_MATCH_COUNT = 2
"""A single misclassified object is no evidence about the numbering."""
_MIN_SINGLE_CLASS_MATCH_COUNT = 5
_DECISIVE_FRACTION = 0.8


def infer_from_class_order(results: UnmappedResults, classes: Sequence[str]) -> dict[int, str]:
    """Returns names by id for a detector whose classes are `classes`, in id order.

    Raises:
        InputError: The ids fit no numbering of `classes`, or fit both from 0 and from 1.
    """
    ids = results.unnamed_ids
    numberings = [dict(enumerate(classes, first_id)) for first_id in results.first_ids]
    fitting = [names for names in numberings if names.keys() >= set(ids)]
    if len(fitting) == 1:
        return fitting[0]
    prefix = f"{results.path}: the results have no category_name, and their ids {format_list(ids)}"
    if fitting:
        raise InputError(
            f"{prefix} may count from 1 or from 0. Pass "
            f"{' or '.join(map(format_categories, fitting))}"
        )
    raise InputError(
        f"{prefix} do not number the classes {format_list(classes)} consecutively. Give each "
        "class its id with --categories=ID=NAME,... Other ids are then dropped."
    )


def infer_from_ground_truth(
    results: UnmappedResults,
    truths: Sequence[Truth],
    classes: Sequence[str],
    category_ids: Sequence[int],
) -> dict[int, str]:
    """Returns names by id: the data's own, unless the detections' positions contradict them.

    In that case the result is the one conventional numbering (shifted by one, or consecutive from
    0 or 1) that the positions confirm.

    Raises:
        InputError: The data's ids do not fit, and no single conventional numbering is confirmed.
    """
    ids, data_names = results.unnamed_ids, dict(zip(category_ids, classes, strict=True))
    counts = _count_matches(results, truths, len(classes))

    def get_class_indices(names: Mapping[int, str]) -> tuple[int, ...]:
        return tuple(classes.index(names[id]) if id in names else -1 for id in ids)

    data_indices = get_class_indices(data_names)
    if -1 not in data_indices and not _is_contradicted(counts, data_indices):
        return data_names

    numberings = [{id + shift: name for id, name in data_names.items()} for shift in (1, -1)]
    numberings += [dict(enumerate(classes, first_id)) for first_id in results.first_ids]
    candidates = {get_class_indices(names): names for names in numberings}
    candidates = {indices: names for indices, names in candidates.items() if -1 not in indices}
    confirmed = [indices for indices in candidates if _is_confirmed(counts, indices)]
    if len(confirmed) == 1:
        names = candidates[confirmed[0]]
        _log.warning(
            "%s: the category ids are shifted from the data's. They are read as %s, which gives "
            "%d of %d detected objects their labelled class; the data's ids give %d.",
            *(
                results.path,
                format_list([f"{id}={names[id]}" for id in ids]),
                _count_correct(counts, confirmed[0]),
            ),
            *(counts.sum(), _count_correct(counts, data_indices)),
        )
        return names

    if -1 in data_indices:
        unknown_id = ids[data_indices.index(-1)]
        location = results.locations[results.categories.index((unknown_id, None))]
        cause = f"{location}: the data has no category_id {unknown_id}, only "
        cause += format_list(category_ids)
    else:
        cause = f"{results.path}: the category ids do not seem to be the data's"
    overlaps = [
        f"id {id} on {classes[row.argmax()]} ({row.max()} of {row.sum()})"
        for id, row, index in zip(ids, counts, data_indices, strict=True)
        if row.any() and row.argmax() != index
    ]
    evidence = f" Detections lie mostly as follows: {format_list(overlaps)}." if overlaps else ""
    raise InputError(
        f"{cause}.{evidence} The ids may be shifted by one, or come from another category list. "
        "Add category_name to each result, or pass --categories=ID=NAME,... or the detector's "
        "COCO file as --categories=FILE.json."
    )


def _count_matches(
    results: UnmappedResults, truths: Sequence[Truth], class_count: int
) -> np.ndarray:
    """Counts objects by the id of their highest-scoring detection and by their labelled class.

    Returns:
        An integer array of shape [len(results.unnamed_ids), class_count].
    """
    rows_by_id = {id: row for row, id in enumerate(results.unnamed_ids)}
    rows = np.array(
        [
            rows_by_id[id] if name is None and id is not None else -1
            for id, name in results.categories
        ]
    )
    counts = np.zeros((len(rows_by_id), class_count), int)
    for truth, detections in zip(truths, results.detections, strict=True):
        objects = truth.wanted
        if not len(objects) or not len(detections):
            continue
        is_match = boxes.iou(detections.boxes, objects.boxes) >= _MATCH_IOU_THRESHOLD
        best = np.where(is_match, detections.scores[:, None], -np.inf).argmax(axis=0)
        best_rows = rows[detections.classes[best]]
        is_counted = is_match.any(axis=0) & (best_rows >= 0)
        np.add.at(counts, (best_rows[is_counted], objects.classes[is_counted]), 1)
    return counts


def _count_correct(counts: np.ndarray, class_indices: Sequence[int]) -> int:
    return int(
        sum(row[index] for row, index in zip(counts, class_indices, strict=True) if index >= 0)
    )


def _is_contradicted(counts: np.ndarray, class_indices: Sequence[int]) -> bool:
    """Whether ids are consistently paired with other classes than `class_indices` assigns.

    A pair must dominate both its id's matches and its class's. An inaccurate detector's errors
    go to a frequent class or from it, which satisfies only one of the two.
    """
    errors = counts.copy()
    errors[np.arange(len(counts)), class_indices] = 0
    totals = np.maximum(counts.sum(axis=0, keepdims=True), counts.sum(axis=1, keepdims=True))
    decisive_errors = errors[errors >= _DECISIVE_FRACTION * totals]
    if decisive_errors.max(initial=0) >= _MIN_SINGLE_CLASS_MATCH_COUNT:
        return True
    majority_error_count = errors[2 * errors > totals].sum()
    correct_count = _count_correct(counts, class_indices)
    return bool(majority_error_count >= max(_MIN_MATCH_COUNT, correct_count + 1))


def _is_confirmed(counts: np.ndarray, class_indices: Sequence[int]) -> bool:
    required_count = max(_MIN_MATCH_COUNT, _DECISIVE_FRACTION * counts.sum())
    is_accurate = _count_correct(counts, class_indices) >= required_count
    return is_accurate and not _is_contradicted(counts, class_indices)
