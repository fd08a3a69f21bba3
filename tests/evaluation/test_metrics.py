import json

import numpy as np
import pytest

from s4jax.errors import InputError
from s4jax.evaluation import coco, matches, metrics, voc
from s4jax.evaluation.truth import Truth
from s4jax.structures import Detections, Objects, Source, State

A, B, ELSEWHERE = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]
TRUTHS = [Truth(Source("a.jpg"), 99, 99, Objects.of([A, B]))]

every_metric = pytest.mark.parametrize("metric", metrics.METRICS)


@every_metric
def test_no_detections_score_zero(metric):
    assert metrics.evaluate(metric, TRUTHS, [Detections.of()], ["a"]).headline == 0
    assert metrics.best_threshold(metric, TRUTHS, [Detections.of()]) == 1


@every_metric
def test_no_ground_truth_is_refused(metric):
    truths = [Truth(Source("a.jpg"), 99, 99, Objects.of([A], states=State.IGNORE))]
    with pytest.raises(InputError, match="nothing to score against"):
        metrics.evaluate(metric, truths, [Detections.of([A])], ["a"])


def test_an_unknown_metric_is_refused():
    with pytest.raises(InputError, match="choose from coco, voc07, icdar15"):
        metrics.evaluate("voc", TRUTHS, [Detections.of()], ["a"])


@pytest.mark.parametrize("metric", ["coco", "voc07"])
def test_a_class_without_ground_truth_is_left_out(metric):
    scores = metrics.evaluate(metric, TRUTHS, [Detections.of([A, B, A], [0, 0, 1])], ["a", "b"])
    written = json.loads(json.dumps(scores.to_json()))
    assert written["per_class"] == {"a": pytest.approx(1), "b": None}
    assert written["ap50"] == pytest.approx(1)
    assert str(scores).split()[-4:] == ["a", "100.00%", "b", "n/a"]


@every_metric
def test_the_best_threshold_keeps_equal_scores_together(metric):
    def best(scores):
        found = Detections.of([A, B, *[ELSEWHERE] * 3], scores=scores)
        return metrics.best_threshold(metric, TRUTHS, [found])

    assert best([0.75, 0.5, 0.25, 0.25, 0.25]) == 0.5
    assert best([0.75, 0.5, 0.5, 0.5, 0.5]) == 0.75


@every_metric
@pytest.mark.parametrize("seed", range(3))
def test_the_difference_is_that_of_the_headlines(random_case, metric, seed):
    truths, ours = random_case(seed)
    theirs = [found[::2] for found in ours]
    gain = metrics.compare(metric, truths, ours, theirs, (None, 0.3))
    assert gain.difference == pytest.approx(
        metrics.evaluate(metric, truths, ours, "abc").headline
        - metrics.evaluate(metric, truths, theirs, "abc", 0.3).headline
    )
    assert gain.low < gain.difference < gain.high


@every_metric
def test_the_interval_is_paired_and_seeded(random_case, metric):
    truths, found = random_case(0)
    same = metrics.compare(metric, truths, found, found)
    assert same.to_json() == {"difference": 0, "low": 0, "high": 0}
    assert "not distinguishable" in str(same)
    nothing = [Detections.of()] * len(truths)
    first, second = (metrics.compare(metric, truths, found, nothing) for _ in range(2))
    assert first == second
    assert first.low > 0


@pytest.mark.parametrize(
    ("metric", "matcher", "recalls"),
    [
        ("coco", lambda truth, found: coco.match_image(truth, found, 100), coco.RECALLS),
        ("voc07", voc.match_image, voc.RECALLS),
    ],
)
def test_weighing_images_equals_repeating_them(random_case, metric, matcher, recalls):
    truths, detections = random_case(1)
    rng = np.random.default_rng(0)
    detections = [found.replace(scores=rng.random(len(found), "f")) for found in detections]
    rows = rng.integers(0, len(truths), len(truths))
    weights = np.bincount(rows, minlength=len(truths))[None]
    weighed = matches.average_precisions(
        matches.match(matcher, truths, detections), weights, recalls
    )
    repeated = metrics.evaluate(
        metric, [truths[row] for row in rows], [detections[row] for row in rows], "abc"
    )
    assert weighed[0].tolist() == pytest.approx(list(repeated.per_class.values()))


def test_a_class_has_its_own_threshold_as_far_as_its_objects_bear_it_out():
    """The best thresholds are 0.9, 0.2 and 0.5 on their own, and 0.2 in common."""
    scores = {0: [0.9] * 20, 1: [0.2] * 60, 2: [0.5]}
    pairs = [(label, score) for label, own in scores.items() for score in own]
    truths = [metrics.Truth(Source("x"), 9, 9, Objects.of([0, 0, 5, 5], x)) for x, _ in pairs]
    found = [Detections.of([0, 0, 5, 5], label, scores=score) for label, score in pairs]
    expected = [0.2 + 0.7 / 2, 0.2, 0.2 + 0.3 / 21, 0.2]
    assert metrics.class_thresholds("voc07", truths, found, 4) == pytest.approx(expected)
