import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from s4jax.geometry import boxes
from s4jax.geometry.shapes import Bitmap, Polygons, quadrangle

BOX = np.array([3, 5, 103, 15], np.float32)


@pytest.mark.parametrize(
    "shape", [None, Bitmap(np.zeros((0, 0), bool), 0, 0), Bitmap(np.ones((10, 100), bool), 3, 5)]
)
def test_upright_shapes_give_their_box_on_pixel_edges(shape):
    np.testing.assert_allclose(quadrangle(shape, BOX), boxes.corners(BOX), atol=1e-4)


@given(st.integers(0, 3), st.sampled_from([1, -1]))
def test_four_corners_are_kept_and_put_in_order(start, direction):
    corners = np.array([[2, 1], [30, 4], [28, 15], [1, 9]], np.float32)
    shuffled = np.roll(corners, start, axis=0)[::direction]
    np.testing.assert_array_equal(quadrangle(Polygons((shuffled,)), BOX), corners)


@given(st.integers(0, 1000))
def test_other_shapes_give_shapelys_minimum_rectangle(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 50, (7, 2)).astype(np.float32)
    pixels = rng.random((9, 14)) < 0.2
    rows, columns = np.nonzero(pixels)
    squares = shapely.union_all(shapely.box(columns + 4, rows + 2, columns + 5, rows + 3))
    for shape, region in [
        (Polygons((points,)), shapely.MultiPoint(points)),
        (Bitmap(pixels, 4, 2), squares),
    ]:
        rectangle = shapely.Polygon(quadrangle(shape, BOX))
        assert rectangle.area == pytest.approx(shapely.oriented_envelope(region).area, rel=1e-4)
        assert rectangle.buffer(1e-3).contains(region)
        assert rectangle.exterior.is_ccw  # Clockwise on the screen, where y points down.
