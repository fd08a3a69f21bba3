import numpy as np
import pytest

from s4jax.geometry.shapes import Bitmap
from s4jax.inference import candidates
from s4jax.inference.predictor import Described
from s4jax.inference.selective import evidence
from s4jax.structures import Detections


def view(boxes=(), scores=1, classes=0, **columns):
    found = Detections.of(boxes, classes, scores=scores, **columns)
    return Described(**vars(found), pooled=found.scores[:, None])


def test_views_average_boxes_by_score_and_a_miss_counts_as_zero():
    voted = candidates.vote(
        [
            view([[0, 0, 100, 100], [0, 0, 100, 100]], [0.2, 0.3], classes=[0, 1]),
            view([[0, 0, 120, 100], [300, 0, 400, 100]], [0.6, 0.9]),
            view(),
        ]
    )
    np.testing.assert_allclose(
        voted.boxes, [[300, 0, 400, 100], [0, 0, 115, 100], [0, 0, 100, 100]]
    )
    np.testing.assert_allclose(voted.scores, [0.3, 0.8 / 3, 0.1], 1e-6)
    assert voted.classes.tolist() == [0, 0, 1]
    np.testing.assert_allclose(voted.pooled[:, 0], [0.9, 0.6, 0.3])
    overlap = (100 / 115 + 115 / 120) / 2
    np.testing.assert_allclose(voted.agreement[1], [2 / 3, overlap, 0.6], 1e-6)


def test_one_view_is_left_as_it_is_and_none_may_find_anything():
    alone = view([[0, 0, 10, 10], [0, 0, 10, 11]], [0.9, 0.8])
    voted = candidates.vote([alone])
    np.testing.assert_allclose(voted.boxes, alone.boxes, 1e-6)
    np.testing.assert_allclose(voted.scores, alone.scores)
    assert len(candidates.vote([view(), view()])) == 0


def test_what_is_found_in_a_mirror_is_mirrored_back():
    class FindsTheBrightPixels:
        def predict(self, images):
            for image in images:
                shape = Bitmap.crop(image[..., 0].copy())
                height, width = shape.pixels.shape
                box = [shape.x, shape.y, shape.x + width, shape.y + height]
                yield view(box, shapes=[shape]), False

    pixels = np.zeros((6, 10, 3), np.uint8)
    pixels[1, 2:5] = pixels[2, 2] = 255
    ((found, _),) = candidates._in_mirror(FindsTheBrightPixels(), [pixels])
    assert found.boxes.tolist() == [[2, 1, 5, 3]]
    (shape,) = found.shapes
    assert (shape.x, shape.y, shape.pixels.tolist()) == (2, 1, [[1, 1, 1], [1, 0, 0]])


def test_the_evidence_holds_equation_4():
    measures = evidence(candidates.vote([view([[20, 10, 60, 40]], 0.75)]), 100, 200).measures[0]
    assert measures[0] == pytest.approx(np.log(3))
    assert measures[1:7] == pytest.approx([0.1, 0.1, 0.2, 0.3, 200, 100])
