import numpy as np
import pytest

from s4jax.evaluation import metrics
from s4jax.evaluation.truth import Truth
from s4jax.structures import Detections, Objects, Source, State

A, B, ELSEWHERE = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


def devkit_iou(a, b):
    """On inclusive corners counted from 1."""
    a, b = (np.add(box, [1, 1, 0, 0]) for box in (a, b))
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + 1, 0))
    return shared / (np.prod(a[2:] - a[:2] + 1) + np.prod(b[2:] - b[:2] + 1) - shared)


def plain_ap(truths, detections, label):
    ranking = [
        (score, image, box)
        for image, found in enumerate(detections)
        for score, box, kind in zip(found.scores, found.boxes, found.classes, strict=True)
        if kind == label
    ]
    wanted = sum((truth.wanted.classes == label).sum() for truth in truths)
    taken, false_alarms, curve = set(), 0, []
    for _, image, box in sorted(ranking, key=lambda entry: -entry[0]):
        objects = truths[image].objects
        objects = objects[(objects.classes == label) & (objects.states != State.HARD_NEGATIVE)]
        overlaps = [devkit_iou(box, other) for other in objects.boxes] or [0]
        best = np.argmax(overlaps)
        if overlaps[best] >= 0.5 and objects.states[best] == State.IGNORE:
            continue
        if overlaps[best] >= 0.5 and (image, best) not in taken:
            taken.add((image, best))
        else:
            false_alarms += 1
        curve.append((len(taken) / wanted, len(taken) / (len(taken) + false_alarms)))
    return np.mean([max((p for r, p in curve if r >= t / 10), default=0) for t in range(11)])


@pytest.mark.parametrize("seed", range(5))
def test_random_cases_score_as_the_plain_algorithm(random_case, seed):
    truths, detections = random_case(seed)
    expected = [plain_ap(truths, detections, label) for label in range(3)]
    scores = metrics.evaluate("voc07", truths, detections, "abc")
    assert list(scores.per_class.values()) == pytest.approx(expected)
    assert scores.values == {"ap50": pytest.approx(np.mean(expected))}


@pytest.mark.parametrize(
    ("objects", "ranked", "expected"),
    [
        (Objects.of([A, B]), [A], 6 / 11),
        (Objects.of([A, B]), [A, ELSEWHERE, B], (6 + 5 * 2 / 3) / 11),
        (Objects.of([A, B]), [A, A, B], (6 + 5 * 2 / 3) / 11),
        (Objects.of([A]), [[0, 0, 10, 5]], 1),
        (Objects.of([A]), [[0, 0, 10, 4.9]], 0),
        (Objects.of([A, B], states=[State.IGNORE, State.POSITIVE]), [A, A, B], 1),
        (Objects.of([A, B], states=[State.HARD_NEGATIVE, State.POSITIVE]), [A, B], 0.5),
        (Objects.of([A, [0, 0, 10, 12]]), [A, A], 6 / 11),
    ],
    ids=["miss", "alarm", "twice", "half", "under half", "difficult", "negative", "no second pick"],
)
def test_worked_cases(objects, ranked, expected):
    truths = [Truth(Source("a.jpg"), 99, 99, objects)]
    scores = metrics.evaluate("voc07", truths, [Detections.of(ranked)], ["a"])
    assert scores.headline == pytest.approx(expected)
