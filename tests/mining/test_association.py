import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from s4jax.geometry import affine, boxes
from s4jax.mining.association import first_come, mutual_best, overlaps
from s4jax.mining.hard_examples import interpolate


def test_the_worked_examples():
    assert mutual_best(np.array([[0, 0.6], [0.9, 0.8]]), 0.3) == {1: 0, 0: 1}
    assert mutual_best(np.array([[0.4, 0.9]]), 0.3) == {1: 0}
    assert first_come(np.array([[0.4, 0.9]]), 0.3) == {0: 0}
    assert mutual_best(np.array([[0.3]]), 0.3) == first_come(np.zeros((0, 2)), 0.3) == {}


@given(st.integers(0, 1000))
def test_one_pass_equals_repeating_equations_4_and_5(seed):
    overlap = np.random.default_rng(seed).random((6, 8))
    left, expected = overlap.copy(), {}
    while left.max() > 0.3:
        for i in range(len(left)):
            j = left[i].argmax()
            if left[i, j] > 0.3 and left[:, j].argmax() == i:
                expected[j], left[i], left[:, j] = i, 0, 0
    assert mutual_best(overlap, 0.3) == expected


def test_slanted_neighbours_overlap_as_boxes_but_not_as_polygons():
    words = boxes.corners(np.float32([[0, 0, 200, 10], [0, 12, 200, 22]]))
    words = affine.apply(affine.rotation(45), words)
    assert overlaps(words, words, as_polygons=False)[0, 1] > 0.7
    np.testing.assert_allclose(overlaps(words, words, as_polygons=True), np.eye(2), atol=1e-4)


def test_interpolation_pairs_corners_whatever_their_order():
    before = boxes.corners(np.float32([0, 0, 100, 10]))
    after = np.roll(before + 8, 1, axis=0)
    np.testing.assert_allclose(interpolate(before, after, 0.25), before + 2)
