"""What became of each detection, and the scores that follow from that alone.

Every protocol matches in order of falling score, so a threshold only cuts the record short, and
a bootstrap resample only weighs its images. Neither needs the matching done again.
"""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from s4jax.evaluation.truth import Truth
from s4jax.geometry.ragged import owners
from s4jax.structures import Detections

_CURVE_POINTS = 200


class Outcome(enum.IntEnum):
    FALSE_ALARM = 0
    HIT = 1
    IGNORED = 2


type Matcher = Callable[[Truth, Detections], np.ndarray]
"""One image's ranked detections -> `Outcome`s [detections, IoU thresholds], from 0.5 up."""


@dataclass(frozen=True, eq=False)
class Matches:
    """The detections of a whole data set, in order of falling score."""

    images: np.ndarray
    """[n]: positions in the data set."""
    classes: np.ndarray
    scores: np.ndarray
    outcomes: np.ndarray
    """[n, IoU thresholds] of `Outcome`."""
    wanted: np.ndarray
    """[images, classes]: how many objects there are to find."""

    def of_class(self, label: int) -> "Matches":
        rows = self.classes == label
        columns = self.images[rows], self.classes[rows], self.scores[rows], self.outcomes[rows]
        return Matches(*columns, self.wanted[:, label : label + 1])


def ranked(detections: Detections) -> Detections:
    """In order of falling score; ties keep their order."""
    return detections[np.argsort(-detections.scores, kind="stable")]


def match(matcher: Matcher, truths: Sequence[Truth], detections: Sequence[Detections]) -> Matches:
    found = [ranked(each) for each in detections]
    outcomes = [matcher(truth, each) for truth, each in zip(truths, found, strict=True)]
    scores = np.concatenate([each.scores for each in found])
    order = np.argsort(-scores, kind="stable")
    class_count = 1 + max(truth.objects.classes.max(initial=0) for truth in truths)
    return Matches(
        images=owners(found)[order],
        classes=np.concatenate([each.classes for each in found])[order],
        scores=scores[order],
        outcomes=np.concatenate(outcomes)[order],
        wanted=np.stack([truth.count_wanted(class_count) for truth in truths]),
    )


def best_threshold(matches: Matches) -> float:
    """The highest of the thresholds with the best F at IoU 0.5; 1 if nothing was detected."""
    if not len(matches.scores):
        return 1.0
    hits, counted, thresholds = _at_thresholds(matches)
    return float(thresholds[(2 * hits / (counted + matches.wanted.sum())).argmax()])


def precision_by_recall(matches: Matches) -> np.ndarray:
    """[points, 2]: recall and precision at IoU 0.5, as the threshold falls."""
    hits, counted, _ = _at_thresholds(matches)
    curve = np.column_stack([hits / matches.wanted.sum(), hits / counted.clip(1)])[counted > 0]
    _, peaks = np.unique(curve[:, 0], return_index=True)
    return curve[
        peaks[np.linspace(0, len(peaks) - 1, min(_CURVE_POINTS, len(peaks))).round().astype(int)]
    ]


def precision_recall_f(
    matches: Matches, weights: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each [samples], at IoU 0.5. `weights` [samples, images] says how often an image counts."""
    kept = matches.scores >= np.float32(threshold)
    images, outcomes = matches.images[kept], matches.outcomes[kept, 0]
    hits = weights[:, images[outcomes == Outcome.HIT]].sum(axis=1)
    counted = weights[:, images[outcomes != Outcome.IGNORED]].sum(axis=1)
    wanted = weights @ matches.wanted.sum(axis=1)
    return hits / counted.clip(1), hits / wanted.clip(1), 2 * hits / (counted + wanted).clip(1)


def average_precisions(
    matches: Matches, weights: np.ndarray, recalls: np.ndarray
) -> np.ma.MaskedArray:
    """[samples, classes]: interpolated precision, averaged over `recalls` and the IoU thresholds.

    A class is masked where it has no ground truth. `weights` is as for `precision_recall_f`.
    """
    wanted = weights @ matches.wanted
    ap = np.zeros(wanted.shape)
    for label in range(wanted.shape[1]):
        rows = matches.classes == label
        counts = weights[:, matches.images[rows]]
        ap[:, label] = _class_ap(matches.outcomes[rows], counts, wanted[:, [label]], recalls)
    return np.ma.masked_array(ap, wanted == 0)


def _at_thresholds(matches: Matches) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hits and the detections that count at each threshold, and those thresholds, falling."""
    hits = np.cumsum(matches.outcomes[:, 0] == Outcome.HIT)
    counted = np.cumsum(matches.outcomes[:, 0] != Outcome.IGNORED)
    # A threshold cannot part equal scores, so only the last of each run is a candidate.
    cuts = np.flatnonzero(np.diff(matches.scores, append=-np.inf))
    return hits[cuts], counted[cuts], matches.scores[cuts]


def _class_ap(
    outcomes: np.ndarray, counts: np.ndarray, wanted: np.ndarray, recalls: np.ndarray
) -> np.ndarray:
    """Precision peaks only at hits, so the many false alarms are summed once and left behind."""
    ranks = counts.cumsum(axis=1)
    total = np.zeros(len(counts))
    for column in outcomes.T:
        rows = np.flatnonzero(column != Outcome.FALSE_ALARM)
        hits = (counts[:, rows] * (column[rows] == Outcome.HIT)).cumsum(axis=1)
        false_alarms = ranks[:, rows] - counts[:, rows].cumsum(axis=1)
        precision = hits / (hits + false_alarms).clip(1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = np.searchsorted(recalls, hits / wanted.clip(1), side="right")
        total += (envelope * np.diff(reached, axis=1, prepend=0)).sum(axis=1)
    return total / (len(recalls) * outcomes.shape[1])
