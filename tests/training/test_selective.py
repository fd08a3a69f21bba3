import jax
import numpy as np
import pytest

from s4jax.config import SelectorConfig
from s4jax.evaluation.metrics import Truth
from s4jax.models.selector import Evidence, SelectiveNet
from s4jax.structures import Detections, Objects, Source, State
from s4jax.training import selective
from s4jax.training.fitting import Fitting, best_prior

POSITIVE, AMBIGUOUS, NEGATIVE = State


def of_width(widths, classes=0, **columns):
    """Boxes whose IoU with (0, 0, 100, 100) is their width in hundredths."""
    return Detections.of([[0, 0, width, 100] for width in widths], classes, **columns)


def test_equation_3_has_inclusive_bounds_and_a_wrong_class_is_ambiguous():
    labels = Objects.of([[0, 0, 100, 100]])
    found = of_width([5, 6, 59, 60, 100, 5], classes=[0, 0, 0, 0, 1, 1])
    expected = [NEGATIVE, AMBIGUOUS, AMBIGUOUS, POSITIVE, AMBIGUOUS, NEGATIVE]
    assert selective.groups(found, labels, 0.05, 0.6).tolist() == expected
    assert selective.groups(found, Objects.of(), 0.05, 0.6).tolist() == [NEGATIVE] * 6


def test_a_box_on_an_ignore_is_left_out_unless_it_is_right():
    labels = Objects.of([[0, 0, 100, 100], [0, 0, 500, 500]], states=[POSITIVE, State.IGNORE])
    found = selective.groups(of_width([90, 20]), labels, 0.05, 0.6)
    assert found.tolist() == [POSITIVE, selective.LEFT_OUT]


def test_the_search_drops_a_loose_box_that_outranks_a_tight_one_but_keeps_a_lone_one():
    truth = Truth(Source("a"), 100, 100, Objects.of([[0, 0, 100, 100]]))
    both, lone = of_width([62, 100], scores=[0.9, 0.8]), of_width([68], scores=0.7)
    seen = [selective.Seen(truth, found, False) for found in (both, lone)]
    assert selective.best_positive_iou(seen, ["thing"]) == pytest.approx(0.65)


def test_the_net_learns_from_features_measures_and_class_even_in_chunks():
    rng = np.random.default_rng(0)

    def draw(count):
        pooled, measures = 50 * rng.normal(size=(count, 4)), rng.normal(500, 90, (count, 2))
        classes = rng.integers(2, size=count)
        is_high = measures[:, 0] > np.where(classes, 440, 560)
        wanted = np.where(pooled[:, 0] < 0, NEGATIVE, np.where(is_high, POSITIVE, AMBIGUOUS))
        return Evidence(
            pooled.astype("f4"), measures.astype("f4"), np.zeros((count, 3), "f4"), classes
        ), wanted

    net = SelectiveNet(SelectorConfig(), classes=2)
    fitting = Fitting(net, prior=1, seed=0, chunks=3)
    for _ in range(3):
        fitting.learn(*draw(2000))
    inputs, wanted = draw(500)
    assert (net.apply({"params": fitting.params}, inputs).argmax(axis=1) == wanted).mean() > 0.93
    assert best_prior(net, [draw(2000), draw(2000)], seed=0) == 10
    shapes = jax.tree.map(np.shape, fitting.params)
    assert [shapes[name]["kernel"][1] for name in ("roi", "box", "logits")] == [512, 128, 3]


def test_with_few_boxes_and_useless_features_the_net_only_calibrates_the_score():
    rng = np.random.default_rng(0)

    def draw(count):
        pooled, measures, logits = (rng.normal(size=(count, n)).astype("f4") for n in (64, 9, 1))
        chances = 1 / (1 + np.exp(1 - 2 * logits[:, 0]))
        return Evidence(pooled, measures, logits, np.zeros(count, int)), chances

    net = SelectiveNet(SelectorConfig(), classes=1)
    fitting, (inputs, chances) = Fitting(net, prior=1000, seed=0), draw(500)
    fitting.learn(inputs, np.where(rng.random(500) < chances, POSITIVE, NEGATIVE))
    inputs, chances = draw(500)
    verdicts = jax.nn.softmax(net.apply({"params": fitting.params}, inputs))
    assert np.abs(verdicts[:, POSITIVE] - chances).mean() < 0.04
