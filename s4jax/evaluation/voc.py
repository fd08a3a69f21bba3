"""PASCAL VOC 2007: 11-point average precision at IoU 0.5."""

from collections.abc import Sequence

import numpy as np

from s4jax.evaluation.matches import Outcome, average_precisions, match
from s4jax.evaluation.scores import Scores
from s4jax.evaluation.truth import Truth
from s4jax.geometry import boxes
from s4jax.structures import Detections, State

RECALLS = np.arange(11) / 10


def evaluate(
    truths: Sequence[Truth], detections: Sequence[Detections], classes: Sequence[str]
) -> Scores:
    matches = match(match_image, truths, detections)
    ap = average_precisions(matches, np.ones((1, len(truths)), int), RECALLS)[0]
    per_class = dict.fromkeys(classes) | dict(zip(classes, ap.tolist(), strict=False))
    return Scores({"ap50": float(ap.mean())}, per_class, float(ap.mean()))


def match_image(truth: Truth, found: Detections) -> np.ndarray:
    """A detection goes to the object it overlaps most, even one that is taken or difficult."""
    objects = truth.objects[truth.objects.states != State.HARD_NEGATIVE]
    # The devkit adds 1 to each side because its corners are pixels. Ours are pixel edges, so the
    # plain IoU is already the same number.
    iou = boxes.iou(found.boxes, objects.boxes) * (found.classes[:, None] == objects.classes)
    outcomes = np.full((len(found), 1), Outcome.FALSE_ALARM, np.int8)
    taken = set()
    for row in np.flatnonzero((iou >= 0.5).any(axis=1)):
        nearest = iou[row].argmax()
        if objects.states[nearest] == State.IGNORE:
            outcomes[row] = Outcome.IGNORED
        elif nearest not in taken:
            outcomes[row] = Outcome.HIT
            taken.add(nearest)
    return outcomes
