"""Scoring detections by any protocol. `detections` always holds one table for each truth."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from s4jax.errors import InputError
from s4jax.evaluation import coco, f_measure, icdar, matches, td500, voc
from s4jax.evaluation.scores import Scores
from s4jax.evaluation.truth import Truth, truths
from s4jax.structures import Detections
from s4jax.structures.difference import Difference

__all__ = [
    "F_MEASURE_METRICS",
    "METRICS",
    "Difference",
    "Scores",
    "Truth",
    "best_threshold",
    "class_thresholds",
    "compare",
    "evaluate",
    "match",
    "require_known",
    "resample",
    "truths",
]

METRICS = ("coco", "voc07", "icdar15", "td500")

_BY_F = {"icdar15": icdar.match_image, "td500": td500.match_image}
F_MEASURE_METRICS = tuple(_BY_F)
_FEW_HITS = 20
_RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 20


def evaluate(
    metric: str,
    truths: Sequence[Truth],
    detections: Sequence[Detections],
    classes: Sequence[str],
    threshold: float | None = None,
) -> Scores:
    """Only `icdar15` and `td500` take a score `threshold`, and find the best one if given None.
    Average precision ranks every detection."""
    _check(metric, truths)
    if metric in _BY_F:
        return f_measure.evaluate(match(metric, truths, detections), threshold)
    return (coco if metric == "coco" else voc).evaluate(truths, detections, classes)


def best_threshold(metric: str, truths: Sequence[Truth], detections: Sequence[Detections]) -> float:
    """The score threshold with the best F1 over all classes, by the metric's matching at 0.5."""
    _check(metric, truths)
    return matches.best_threshold(match(metric, truths, detections))


def class_thresholds(
    metric: str, truths: Sequence[Truth], detections: Sequence[Detections], classes: int
) -> tuple[float, ...]:
    """Each class's own best threshold, drawn to the common one where it has few objects."""
    _check(metric, truths)
    record = match(metric, truths, detections)
    common = matches.best_threshold(record)

    def threshold(own: matches.Matches) -> float:
        hits = int((own.outcomes[:, 0] == matches.Outcome.HIT).sum())
        return common + (matches.best_threshold(own) - common) * hits / (hits + _FEW_HITS)

    return tuple(threshold(record.of_class(label)) for label in range(classes))


def compare(
    metric: str,
    truths: Sequence[Truth],
    detections: Sequence[Detections],
    baseline_detections: Sequence[Detections],
    thresholds: tuple[float | None, float | None] = (None, None),
) -> Difference:
    """The gain in the headline over a baseline, with a paired bootstrap interval over images."""
    _check(metric, truths)
    ours, theirs = (
        resample(metric, match(metric, truths, found), threshold)[:, 0]
        for found, threshold in zip((detections, baseline_detections), thresholds, strict=True)
    )
    return Difference.between(ours, theirs, sum(len(truth.wanted) > 0 for truth in truths))


def resample(metric: str, record: matches.Matches, threshold: float | None) -> np.ma.MaskedArray:
    """[1 + resamples, 1 + classes]: scores on the images as they are, then on each bootstrap
    resample. The headline comes first. A class is masked where it has no objects.

    Every model gets the same resamples, which is what pairs two of them.
    """
    score, count = _scorer(metric, record, threshold), len(record.wanted)
    rng, rows = np.random.default_rng(0), [score(np.ones((1, count), int))]
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        rows.append(score(rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES_AT_ONCE)))
    return np.ma.concatenate(rows)


def match(
    metric: str, truths: Sequence[Truth], detections: Sequence[Detections]
) -> matches.Matches:
    """What became of each detection. `coco` puts the images in the order of their ids."""
    if metric == "coco":
        matcher = functools.partial(coco.match_image, limit=coco.detection_limit(truths))
        return matches.match(matcher, *coco.in_id_order(truths, detections))
    return matches.match(_BY_F.get(metric, voc.match_image), truths, detections)


def require_known(metric: str) -> None:
    if metric not in METRICS:
        raise InputError(f"unknown metric {metric!r}: choose from {', '.join(METRICS)}")


def _check(metric: str, truths: Sequence[Truth]) -> None:
    require_known(metric)
    if not any(len(truth.wanted) for truth in truths):
        raise InputError(
            f"nothing to score against: none of the {len(truths)} images has a labelled object "
            "that is not ignored"
        )


def _scorer(
    metric: str, record: matches.Matches, threshold: float | None
) -> Callable[[np.ndarray], np.ndarray]:
    """From the images' weights [samples, images] to the headline and then each class's score.
    The protocols for text have no classes."""
    if metric in _BY_F:
        fixed = matches.best_threshold(record) if threshold is None else threshold
        return lambda weights: matches.precision_recall_f(record, weights, fixed)[2][:, None]
    recalls = coco.RECALLS if metric == "coco" else voc.RECALLS

    def score(weights: np.ndarray) -> np.ndarray:
        by_class = matches.average_precisions(record, weights, recalls)
        return np.ma.column_stack([by_class.mean(1).filled(0), by_class])

    return score
