import collections
import dataclasses

import cv2
import jax
import numpy as np
import pytest

from s4jax import config
from s4jax.data import augment
from s4jax.data.batches import Batches, fit_capacity
from s4jax.data.dataset import from_examples
from s4jax.data.sampling import Sampler
from s4jax.geometry import boxes, masks
from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.structures import Example, Objects, Source, State
from s4jax.structures.batch import PADDING, Targets
from tests import toy

WILD = {"augment.rotation": 180, "augment.scale": (0.6, 2), "augment.stretch": 1.5}
TRIANGLE = np.float32([[30, 20], [100, 40], [50, 90]])


def red_triangle(as_bitmap=False, size=(110, 128)):
    (inside,) = masks.rasterise(
        [Polygons((TRIANGLE,))], np.eye(3), np.array([[0, 0, 128, 128]]), 128
    )
    inside = inside[: size[0], : size[1]]
    shape = Bitmap(inside[20:90, 30:100] > 0, 30, 20) if as_bitmap else Polygons((TRIANGLE,))
    encoded = cv2.imencode(".png", np.dstack([0 * inside, 0 * inside, inside]))[1].tobytes()
    objects = Objects.of([boxes.enclose(TRIANGLE)], shapes=[shape])
    return Example(encoded, *size, Source("triangle.png"), objects)


def assert_same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a, b)


def test_a_batch_depends_on_the_seed_and_step_alone():
    data, settings = toy.shapes("a", 10), WILD | {"augment.mosaic": 0.5}
    first, second = (Batches([data], config.load("demo", settings)) for _ in range(2))
    in_order = [first(step) for step in range(6)]
    assert_same(second(5), in_order[5])
    assert_same(second(3, slots=[2, 3]), jax.tree.map(lambda x: x[2:], in_order[3]))
    reseeded = Batches([data], config.load("demo", settings | {"train.seed": 1}))
    assert (reseeded(0).view.images != in_order[0].view.images).any()


@pytest.mark.parametrize("as_bitmap", [False, True])
@pytest.mark.parametrize("mosaic", [0, 1])
def test_boxes_and_masks_stay_on_their_pixels(as_bitmap, mosaic):
    settings = WILD | {"augment.colour": 0, "augment.mosaic": mosaic, "augment.min_visible": 0}
    data = from_examples("one", [red_triangle(as_bitmap)], ["triangle"])
    view = Batches([data], config.load("demo", settings))(0, slots=range(24)).view
    for i, image in enumerate(view.images):
        red = image[..., 0].astype(int) - image[..., 2] > 127
        labelled = np.zeros_like(red)
        for row in np.flatnonzero(view.targets.states[i] == State.POSITIVE):
            mask = view.targets.masks[i, row]
            part = masks.paste(mask / np.float32(255), view.targets.boxes[i, row])
            height, width = part.pixels.shape
            labelled[part.y : part.y + height, part.x : part.x + width] |= part.pixels
            if min(height, width) > 30:  # The box is tight: the mask nears all four of its sides.
                assert all(side.any() for side in (mask[:5], mask[-5:], mask[:, :5], mask[:, -5:]))
        assert (red != labelled).sum() <= 0.04 * red.sum() + 10


@pytest.mark.parametrize("size", [(0, 0), (9, 9)])
def test_an_empty_mask_leaves_the_box_alone_to_train_on(size):
    objects = Objects.of([[40, 40, 70, 70]], shapes=[Bitmap(np.zeros(size, bool), 40, 40)])
    data = from_examples("one", [dataclasses.replace(red_triangle(), objects=objects)], ["thing"])
    targets = Batches([data], config.load("demo", {"augment.rotation": 9}))(0).view.targets
    assert (targets.states[:, 0] == State.POSITIVE).all()
    assert not targets.has_mask.any()


def test_a_deeply_cut_object_is_ignored_and_an_unseen_one_dropped():
    objects = Objects.of([[0, 0, 10, 10], [45, 0, 55, 10], [48, 20, 58, 30], [60, 0, 70, 10]])
    carried = augment.carry(objects, augment.Placement(np.eye(3), np.array([0, 0, 50, 50])), 0.3)
    assert carried.states.tolist() == [State.POSITIVE, State.POSITIVE, State.IGNORE]
    assert carried.boxes[:, 2].tolist() == [10, 50, 50]


def test_a_focused_crop_holds_a_whole_object():
    example = Example(b"", 720, 1280, Source("x"), Objects.of([[1200, 30, 1260, 50]]))
    settings, rng = config.AugmentConfig(focus=1, scale=(1, 1)), np.random.default_rng(0)
    for _ in range(20):
        placement = augment.place(example, np.array([0, 0, 128, 96]), 1, settings, rng)
        carried = augment.carry(example.objects, placement, 0.3)
        np.testing.assert_allclose(boxes.sizes(carried.boxes), [[60, 20]], atol=1e-3)


def test_an_overflow_becomes_an_ignored_region_never_background():
    rows = np.float32([[x, x, x + 1, x + 1] for x in (4, 0, 3, 1, 2)])
    zeros, no = np.zeros(5, np.int32), np.zeros(5, bool)
    targets = Targets(rows, zeros, zeros, np.ones(5), no, no, np.zeros((5, 0, 0)))
    fitted = fit_capacity(targets, 3)
    assert fitted.boxes.tolist() == [[0, 0, 1, 1], [1, 1, 2, 2], [2, 2, 5, 5]]
    assert fitted.states.tolist() == [State.POSITIVE, State.POSITIVE, State.IGNORE]
    assert fitted.is_region[-1]
    assert fit_capacity(targets, 7).states.tolist() == [State.POSITIVE] * 5 + [PADDING] * 2


def sized(flat, upright):
    sizes = [(30, 40)] * flat + [(40, 30)] * upright
    return from_examples(
        "x", [Example(b"", *size, Source("x"), Objects.of()) for size in sizes], []
    )


def test_batches_hold_one_orientation_and_an_epoch_shows_each_image_once():
    sampler = Sampler([sized(12, 4)], 0.5, batch_size=2, seed=0)
    draws = [(sampler.is_upright(s), sampler.draw(s, slot)[1]) for s in range(8) for slot in (0, 1)]
    assert sorted(draws) == [(row >= 12, row) for row in range(16)]


def test_sources_mix_in_their_share_and_a_rare_orientation_is_not_oversampled():
    sampler = Sampler([sized(39, 1), sized(20, 20)], 0.25, batch_size=4, seed=0)
    counts = collections.Counter(sampler.draw(s, slot) for s in range(400) for slot in range(4))
    first = [counts[0, row] for row in range(40)]
    assert sum(first) == 1200
    assert 27 <= min(first) <= max(first) <= 33


def test_capacity_follows_an_image_with_more_than_511_objects():
    corners = np.mgrid[4:120:4, 4:120:4].reshape(2, -1).T
    objects = Objects.of(np.hstack([corners, corners + 3]))
    data = from_examples("dense", [dataclasses.replace(red_triangle(), objects=objects)], ["a"])
    batch = Batches([data], config.load("demo", {"augment.scale": (0.8, 0.8)}))(0, slots=[0])
    assert (batch.view.targets.states == State.POSITIVE).sum() > 700
