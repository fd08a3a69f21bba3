import pytest

from s4jax.mining.selective import CalibratedMiner, SelectiveMiner
from s4jax.structures import Detections, State

FOUND = Detections.of(
    [[0, 0, 9, 9]] * 4,
    scores=[0.02, 0.95, 0.9, 0.5],
    selector=[[0.7, 0.2, 0.1], [0.1, 0.2, 0.7], [0.1, 0.6, 0.3], [0.3, 0.1, 0.6]],
)


def test_the_net_rescues_a_low_score_and_turns_a_high_one_into_plain_background():
    objects = SelectiveMiner().label(FOUND)
    assert objects.scores == pytest.approx([0.02, 0.9])
    assert objects.states.tolist() == [State.POSITIVE, State.IGNORE]
    assert objects.targets[0] == 1


def test_calibrated_thresholds_and_soft_targets_follow_the_chance_and_not_the_score():
    objects = CalibratedMiner(0.25, 0.5, is_soft=True).label(FOUND)
    assert objects.scores == pytest.approx([0.02, 0.5])
    assert objects.states.tolist() == [State.POSITIVE, State.IGNORE]
    assert objects.targets[0] == pytest.approx(0.7)
