import numpy as np
import pytest

from s4jax import config as configs
from s4jax.data.batches import Batches
from s4jax.data.second_view import SecondView
from s4jax.geometry import affine, boxes
from s4jax.ops.views import carry_boxes, carry_grids_back
from s4jax.structures import State
from tests import toy

S4OD = SecondView((90, 180, 270), flip=0.5, crop=0.9)
DATA = toy.shapes("a", 8)


def batches(second, steps=6, **changes):
    settings = {"canvas": (96, 160), "scale": (0.5, 1.1), "flip": 0.5, "mosaic": 0.5} | changes
    config = configs.load("demo", {f"augment.{name}": value for name, value in settings.items()})
    return map(Batches([DATA, DATA], config, second), range(steps))


@pytest.mark.parametrize("second", [S4OD, SecondView(flip=1), SecondView(flip=0.5, is_weak=True)])
def test_every_positive_is_whole_in_the_second_view_with_its_mask_and_its_pixels(second):
    for view, _, other, matrices in batches(second):
        moved = np.asarray(carry_boxes(view.targets.boxes, matrices))
        masks = np.asarray(carry_grids_back(other.targets.masks[:, :16].astype("f4"), matrices))
        for i, matrix in enumerate(matrices):
            theirs = np.flatnonzero(other.targets.states[i] == State.POSITIVE)
            for row in np.flatnonzero(view.targets.states[i] == State.POSITIVE):
                overlap = boxes.iou(moved[i, [row]], other.targets.boxes[i, theirs])[0]
                assert overlap.max() > 0.9
                mask = masks[i, theirs[overlap.argmax()]]
                assert (mask != view.targets.masks[i, row]).mean() < 0.06
            back = affine.warp(other.images[i], np.linalg.inv(matrix), *view.images.shape[1:3])
            assert np.median(np.abs(back.astype(int) - view.images[i])[back.any(axis=-1)]) <= 2


def test_all_six_turns_and_mirrors_occur_and_a_sideways_view_loses_nothing():
    kinds = set()
    for view, _, other, matrices in batches(SecondView(S4OD.turns, 0.5), steps=20, mosaic=0):
        kinds |= {tuple(matrix[:2, :2].ravel()) for matrix in matrices}
        sideways = bool(matrices[0, 0, 1])
        assert other.images.shape[1:3] == ((160, 96) if sideways else (96, 160))
        np.testing.assert_array_equal(other.sizes, view.sizes[:, :: -1 if sideways else 1])
    assert len(kinds) == 6
    assert (1, 0, 0, 1) not in kinds


@pytest.mark.parametrize(("positive", "zoom"), [([5, 0, 94, 50], 1 / 0.9), ([4, 0, 96, 50], 1)])
def test_there_is_no_crop_where_every_crop_would_cut_a_positive(positive, zoom):
    side, rng = np.array([100, 100]), np.random.default_rng(0)
    matrix = SecondView(crop=0.9).matrix(side, side, np.float32([positive]), False, rng)
    assert matrix[0, 0] == pytest.approx(zoom)


def test_only_the_students_view_of_a_pool_image_is_distorted():
    weak = SecondView(is_weak=True)
    (plain,), (strong,) = (batches(weak, steps=1, distortion=chance) for chance in (0, 1))
    assert plain.is_labelled.tolist() == [True, False] * 2
    changed = (plain.view.images != strong.view.images).any(axis=(1, 2, 3))
    assert changed.tolist() == [False, True] * 2
    np.testing.assert_array_equal(plain.second_view.images, strong.second_view.images)
    np.testing.assert_array_equal(plain.view.targets.boxes, strong.view.targets.boxes)
