import jax
import numpy as np
import pytest

from s4jax.config import LossConfig, OnlineConfig
from s4jax.data.second_view import SecondView
from s4jax.geometry import affine
from s4jax.ops.selection import Found
from s4jax.structures import Detections, State
from s4jax.structures.batch import PADDING, Targets
from s4jax.training import online
from s4jax.training.class_thresholds import select_count_thresholds
from s4jax.training.supervised import Supervised

LEFT_HALF = np.tile(np.arange(28) < 14, (28, 1)).astype("f4")


def squares(*lefts):
    return np.float32([[left, 0, left + 9, 9] for left in lefts])


def test_the_teacher_decides_the_safe_zone_and_new_objects_but_not_what_mining_settled():
    states = np.int32([State.POSITIVE, State.HARD_NEGATIVE, State.IGNORE, PADDING])
    no, zeros = np.zeros(4, bool), np.zeros(4, np.int32)
    mined = Targets(
        squares(0, 10, 20, 0), zeros, states, np.ones(4), no, no, np.zeros((4, 56, 56), "u1")
    )
    found = Found(
        boxes=squares(0, 10, 20, 30, 40, 50, 60),
        classes=np.int32([0, 0, 0, 0, 1, 1, 1]),
        scores=np.float32([0.9, 0.9, 0.9, 0.6, 0.6, 0.2, 0.9]),
        real=np.arange(7) < 6,
        masks=np.stack([LEFT_HALF] * 7),
    )
    objective = online.OnlineTeacher(
        Supervised(LossConfig()), (0.8, 0.5), OnlineConfig(ignore_score=0.3), SecondView()
    )
    joined = jax.jit(objective.add)(mined, found)
    added = [State.POSITIVE, State.IGNORE, State.POSITIVE]
    assert joined.states.tolist() == [*states[:3], *added] + [PADDING] * 5
    assert joined.boxes[:6, 0].tolist() == [0, 10, 20, 20, 30, 40]
    assert joined.has_mask[3]
    assert joined.masks[3, 0].tolist() == [255] * 28 + [0] * 28


def test_boxes_and_masks_return_from_an_enlarged_mirror():
    matrix = np.float32([affine.translation(200, 6) @ affine.scaling(-2, 2)])
    found = Found(np.float32([[[120, 26, 180, 66]]]), None, None, None, LEFT_HALF[None, None])
    back = online._in_first_view(found, matrix)
    np.testing.assert_allclose(back.boxes, [[[10, 10, 40, 30]]])
    np.testing.assert_array_equal(back.masks[0, 0], 1 - LEFT_HALF)


def test_the_teacher_leaves_crowds_and_cut_off_objects_ignored():
    states, zeros = np.full(2, State.IGNORE), np.zeros(2, np.int32)
    regions = np.float32([[0, 0, 50, 50], [60, 0, 69, 9]])
    mined = Targets(
        regions,
        zeros,
        states,
        np.float32([1, 0]),
        np.array([True, False]),
        zeros > 0,
        np.zeros((2, 0, 0), "u1"),
    )
    found = Found(squares(10, 60), zeros, np.ones(2), np.ones(2, bool))
    objective = online.OnlineTeacher(
        Supervised(LossConfig()), (0.5,), OnlineConfig(ignore_score=None), SecondView()
    )
    assert jax.jit(objective.add)(mined, found).states.tolist() == [*states, PADDING, PADDING]


def test_class_count_thresholds_keep_the_expected_number_of_boxes_within_bounds():
    scores, classes = [0.5, 0.9, 0.7, 0.8, 0.99, 0.6], [0, 0, 0, 1, 2, 3]
    detections = Detections.of(squares(*range(6)), classes, scores=scores)
    thresholds = select_count_thresholds(detections, np.array([2, 5, 1, 0, 1]))
    assert thresholds == pytest.approx((0.7, 0.3, 0.95, 0.95, 0.3))


def test_background_weights_are_the_teachers_probabilities_in_its_own_view():
    class FakeTeacher:
        """Its background logit is the RoI's left edge, and its class logit is 0."""

        def pool(self, pyramid, rois, output_size):
            return rois

        def box_head(self, rois):
            return rois[..., :2] * np.float32([1, 0]), None

    matrices = np.float32([affine.translation(-2, 0)] * 2)
    rois, is_labelled = np.stack([squares(0, 2, 4)] * 2), np.array([False, True])
    weights = online.compute_background_weights(FakeTeacher(), rois, None, matrices, is_labelled)
    np.testing.assert_allclose(weights, [[0.1192, 0.5, 0.8808], [1, 1, 1]], atol=1e-4)
