"""The detector here is exact: each colour is an object, if enough of it is in view."""

import cv2
import numpy as np
import pytest

from s4jax.geometry.shapes import Bitmap
from s4jax.inference import tiling
from s4jax.structures import Detections


class ByColour:
    def __init__(self, masks, sees_whole):
        self.masks, self.sees_whole = masks, sees_whole

    def paired(self, items, image):
        return ((item, self.detect(image(item))) for item in items)

    def detect(self, pixels):
        colours = np.unique(pixels[pixels > 0]) if self.sees_whole or len(pixels) <= 100 else []
        shapes = [Bitmap.crop(np.uint8(pixels == colour)) for colour in colours]
        boxes = [(s.x, s.y, s.x + s.pixels.shape[1], s.y + len(s.pixels)) for s in shapes]
        # Pieces score best, as the ones that would do most harm.
        scores = [1 / s.pixels.sum() for s in shapes]
        return Detections.of(
            boxes, scores=scores, shapes=shapes if self.masks else [None] * len(boxes)
        )


def listed(found):
    shapes = [each and (each.x, each.y, each.pixels.tobytes()) for each in found.shapes]
    return sorted(zip(found.boxes.tolist(), shapes, strict=True))


@pytest.mark.parametrize("sees_whole", [False, True])
@pytest.mark.parametrize("masks", [False, True])
def test_each_object_comes_out_once_and_whole(masks, sees_whole):
    rng, scenes = np.random.default_rng(0), [np.zeros((250, 330), np.uint8) for _ in range(6)]
    for scene in scenes[1:]:
        for colour, top in enumerate(range(0, 250, 25), start=1):
            left, width = rng.integers(0, 300), rng.choice([8, 30, 70, 200])
            scene[top + 2 : top + rng.integers(8, 25), left : left + width] = colour
    scenes.append(np.pad(np.ones((180, 200), np.uint8), 40))
    if masks:
        scenes.append(cv2.line(np.zeros((250, 330), np.uint8), (20, 30), (300, 220), 1, 9))
    tiled = tiling.detect(ByColour(masks, sees_whole), scenes, 100)
    for scene, found in zip(scenes, tiled, strict=True):
        assert listed(found) == listed(ByColour(masks, True).detect(scene))
        assert (np.diff(found.scores) <= 0).all()


def test_overlapping_objects_and_other_classes_stay_apart():
    own = np.array([[0, 0, 175, 100], [0, 0, 100, 100], [75, 0, 175, 100]])
    both = Detections.of([[80, 10, 95, 50], [80, 14, 95, 54], [80, 10, 95, 50]], [0, 0, 1])
    merged = tiling.merge([both[:0], both, both.replace(boxes=both.boxes - (75, 0, 75, 0))], own)
    assert sorted(merged.boxes.tolist()) == sorted(both.boxes.tolist())


def test_a_cut_piece_that_lies_in_a_whole_object_is_dropped():
    own = np.array([[0, 0, 175, 100], [0, 0, 100, 100], [75, 0, 175, 100]])
    whole, pieces = (
        Detections.of([[20, 10, 160, 70]]),
        Detections.of([[80, 20, 100, 40], [80, 80, 100, 90]]),
    )
    assert tiling.merge([whole, pieces, whole[:0]], own).boxes[:, 1].tolist() == [10, 80]


@pytest.mark.parametrize(("size", "count"), [((100, 60), 1), ((101, 60), 3), ((250, 330), 16)])
def test_tiles_cover_the_image(size, count):
    own, covered = tiling.windows(*size, side=100), np.zeros(size, bool)
    for x0, y0, x1, y1 in own[1:] if count > 1 else own:
        covered[y0:y1, x0:x1] = True
    assert len(own) == count
    assert covered.all()
