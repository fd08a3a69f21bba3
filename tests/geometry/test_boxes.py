import jax
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from s4jax.geometry import boxes

quarters = st.integers(0, 200).map(lambda n: n / 4)
box_lists = st.lists(st.tuples(quarters, quarters, quarters, quarters), max_size=5).map(
    lambda rows: np.array([(x, y, x + w, y + h) for x, y, w, h in rows], np.float32).reshape(-1, 4)
)


@given(box_lists, box_lists)
def test_overlaps_agree_with_shapely(a, b):
    left, right = shapely.box(*a.T)[:, None], shapely.box(*b.T)
    shared = shapely.area(shapely.intersection(left, right))
    union = shapely.area(left) + shapely.area(right) - shared
    np.testing.assert_allclose(boxes.intersection(a, b), shared)
    np.testing.assert_allclose(boxes.iou(a, b), shared / union.clip(1e-9), 1e-6)
    np.testing.assert_allclose(boxes.coverage(a, b), shared / shapely.area(left).clip(1e-9), 1e-6)


@given(box_lists)
def test_corners_centres_and_sizes_give_the_box_back(a):
    np.testing.assert_array_equal(boxes.enclose(boxes.corners(a)), a)
    np.testing.assert_array_equal(boxes.centres(a) - boxes.sizes(a) / 2, a[:, :2])


@given(box_lists)
def test_clipping_keeps_what_lies_in_the_image(a):
    inside = boxes.intersection(a - 10, np.array([[0, 0, 40, 30]]))[:, 0]
    np.testing.assert_array_equal(boxes.area(boxes.clip(a - 10, height=30, width=40)), inside)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: boxes.iou(a, a),
        lambda a: boxes.coverage(a, a),
        lambda a: boxes.enclose(boxes.corners(a)),
        lambda a: boxes.clip(a, a[0, 3], a[0, 2]),
    ],
)
def test_jax_gives_what_numpy_gives(function):
    a = np.array([[0, 0, 8, 6], [4, -2, 12, 9], [0, 0, 0, 0]], np.float32)
    np.testing.assert_allclose(jax.jit(function)(a), function(a), 1e-6)
