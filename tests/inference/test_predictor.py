import numpy as np
import pytest

from s4jax.errors import InputError
from s4jax.inference.predictor import Predictor


@pytest.fixture(scope="module")
def predictor(model):
    return Predictor(model, batch_size=3)


def test_detections_come_in_order_and_owe_nothing_to_their_batch(predictor):
    rng = np.random.default_rng(0)
    sizes = [(1, 1), (20, 800), *rng.integers(30, 200, (60, 2))]
    images = [rng.integers(256, size=(*size, 3), dtype=np.uint8) for size in sizes]
    together = list(predictor(images))
    assert len(together) == len(images)
    for i in (0, 1, 2, 49, 61):
        (alone,) = predictor([images[i]])
        assert len(alone)
        np.testing.assert_allclose(together[i].boxes, alone.boxes, atol=1e-3)
        assert (alone.boxes >= 0).all()
        assert (alone.boxes[:, 2:] <= images[i].shape[1::-1]).all()
    assert list(predictor([])) == []


def test_boxes_and_masks_are_in_the_pixels_of_the_given_image(predictor):
    small = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
    plain, enlarged = predictor([small, small.repeat(4, axis=0).repeat(4, axis=1)])
    np.testing.assert_allclose(enlarged.boxes, 4 * plain.boxes, atol=1e-3)
    corners = [(shape.x, shape.y) for shape in enlarged.shapes]
    np.testing.assert_allclose(corners, enlarged.boxes[:, :2], atol=1)


def test_an_array_that_is_not_an_rgb_image_is_refused(predictor):
    for array in (np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8)):
        with pytest.raises(InputError, match="uint8"):
            list(predictor([array]))
