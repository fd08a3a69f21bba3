import jax
import numpy as np
import pytest

from s4jax.ops.nms import nms

compiled = jax.jit(nms, static_argnames=("keep", "tile"))


@pytest.mark.parametrize(("count", "keep", "tile"), [(2000, 1000, 256), (700, 20, 64), (5, 9, 256)])
def test_keeps_what_torchvision_keeps(rng, random_boxes, count, keep, tile):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("torchvision.ops")
    for threshold in (0.1, 0.3, 0.5, 0.7):
        boxes, groups = random_boxes(count, sides=(20, 60)), rng.integers(3, size=count)
        scores = rng.permutation(count).astype(np.float32)
        kept, real = compiled(boxes, scores, groups, threshold, keep=keep, tile=tile)
        expected = ops.batched_nms(*map(torch.tensor, (boxes, scores, groups)), threshold)
        assert kept[real].tolist() == expected[:keep].tolist()


def test_a_chain_of_overlaps_keeps_every_other_box():
    boxes = np.float32([[x, 0, x + 4, 1] for x in range(40)])
    kept, real = compiled(boxes, -np.arange(40.0), np.zeros(40, int), 0.5, keep=40, tile=16)
    assert kept[real].tolist() == list(range(0, 40, 2))


def test_absent_boxes_are_neither_kept_nor_suppress():
    boxes, groups = np.float32([[0, 0, 5, 5]] * 2), np.zeros(2, int)
    kept, real = compiled(boxes, np.float32([-np.inf, 0]), groups, 0.5, keep=2)
    assert kept[real].tolist() == [1]
    assert not compiled(boxes, np.full(2, -np.inf), groups, 0.5, keep=2)[1].any()
