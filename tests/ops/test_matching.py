import jax
import numpy as np
import pytest

from s4jax.ops.matching import Matches, match, sample
from s4jax.structures import State
from s4jax.structures.batch import PADDING, Targets


def targets(boxes, states, is_region=False):
    count = len(boxes)
    regions = np.full(count, is_region)
    return Targets(np.float32(boxes), None, np.int32(states), None, regions, None, None)


def verdicts(candidates, labels):
    matches = jax.jit(match, static_argnums=(2, 3, 4))(
        np.float32(candidates), labels, 0.3, 0.7, False
    )
    return np.select([matches.foreground, matches.background], ["fg", "bg"], "none").tolist()


@pytest.mark.parametrize(("low", "high", "keep_best"), [(0.3, 0.7, True), (0.5, 0.5, False)])
@pytest.mark.parametrize("block", [1, 8])
def test_positives_match_as_in_torchvision(random_boxes, low, high, keep_best, block):
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    candidates, boxes = random_boxes(5000), random_boxes(12)
    labels = targets(boxes, [State.POSITIVE] * 9 + [PADDING] * 3)
    ours = jax.jit(match, static_argnums=(2, 3, 4, 5))(
        candidates, labels, low, high, keep_best, block
    )
    matcher = torchvision.models.detection._utils.Matcher(high, low, keep_best)
    expected = matcher(torchvision.ops.box_iou(torch.tensor(boxes[:9]), torch.tensor(candidates)))
    found = np.select([ours.foreground, ours.background], [ours.objects, -1], -2)
    assert ours.foreground.sum() >= 9
    np.testing.assert_array_equal(found, expected)


def test_an_object_that_touches_nothing_claims_nothing(random_boxes):
    labels = targets([[900, 900, 910, 910], [0, 0, 0, 0]], [State.POSITIVE, PADDING])
    assert jax.jit(match, static_argnums=4)(
        random_boxes(50), labels, 0.3, 0.7, True
    ).background.all()


def test_a_region_spares_what_is_inside_it_and_a_doubtful_box_only_what_resembles_it():
    small, alike, outside = [10, 10, 20, 20], [0, 0, 100, 60], [95, 95, 150, 150]
    ignore = [[0, 0, 100, 100]], [State.IGNORE]
    assert verdicts([small, alike, outside], targets(*ignore, True)) == ["none", "none", "bg"]
    assert verdicts([small, alike, outside], targets(*ignore, False)) == ["bg", "none", "bg"]


def test_a_positive_wins_over_an_ignore_and_a_hard_negative():
    box = [10, 10, 20, 20]
    labels = targets([box] * 3, [State.IGNORE, State.HARD_NEGATIVE, State.POSITIVE], True)
    assert verdicts([box], labels) == ["fg"]


@pytest.mark.parametrize(
    ("foreground", "background", "expected"),
    [(100, 100, (4, 16)), (2, 100, (2, 16)), (3, 5, (3, 8)), (0, 0, (0, 0))],
)
def test_sampling_respects_its_quotas_and_repeats_nothing(rng, foreground, background, expected):
    kind = rng.permutation([1] * foreground + [0] * background + [-1] * 7)
    matches = Matches(np.arange(len(kind)), kind == 1, kind == 0, np.zeros(len(kind)))
    drawn = jax.jit(sample, static_argnums=(2, 3))(jax.random.key(0), matches, 16, 4)
    chosen = np.asarray(drawn.candidates[drawn.used])
    assert (drawn.foreground.sum(), len(set(chosen))) == expected
    np.testing.assert_array_equal(kind[chosen], drawn.foreground[drawn.used])
