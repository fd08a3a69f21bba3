import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from s4jax.geometry import affine


def test_rotation_is_clockwise_on_the_screen():
    turned = affine.apply(affine.rotation(90), np.array([1.0, 0]))
    np.testing.assert_allclose(turned, [0, 1], atol=1e-6)


def test_flips_and_quarter_turns_move_whole_pixels():
    image = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    flip = affine.translation(6, 0) @ affine.scaling(-1, 1)
    turn = affine.translation(4, 0) @ affine.rotation(90)
    np.testing.assert_array_equal(affine.warp(image, flip, 4, 6), image[:, ::-1])
    np.testing.assert_array_equal(affine.warp(image, turn, 6, 4), np.rot90(image, -1))


@given(st.floats(-180, 180), st.floats(0.15, 2))
def test_pixels_go_where_points_go(degrees, scale):
    image = np.zeros((101, 123), np.float32)
    image[20:60, 50:90] = 1
    matrix = affine.translation(200, 200) @ affine.rotation(degrees) @ affine.scaling(scale, scale)
    warped = affine.warp(image, matrix, 400, 400)
    centroid = ((np.indices(warped.shape) + 0.5) * warped).sum(axis=(1, 2))[::-1] / warped.sum()
    np.testing.assert_allclose(centroid, affine.apply(matrix, np.array([70, 40])), atol=0.15)


def test_shrinking_averages_fine_detail():
    stripes = np.tile(np.array([0, 0, 0, 200], np.uint8), (64, 16))
    assert (affine.warp(stripes, affine.scaling(1 / 8, 1 / 8), 8, 8) == 50).all()
