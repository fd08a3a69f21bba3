import jax
import numpy as np
import pytest

from s4jax.ops import roi_align
from s4jax.ops.pyramid import STRIDES, Pyramid


@pytest.fixture
def levels(rng):
    return [rng.normal(size=(2, 512 // s, 640 // s, 3)).astype(np.float32) for s in STRIDES]


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("form", [roi_align.by_gather, roi_align.by_matmul])
def test_value_and_gradient_match_torchvision(rng, random_boxes, levels, form, aligned):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("torchvision.ops")
    boxes = random_boxes(2, 80, extent=640, sides=(1, 1200))  # Many reach past the edges.
    upstream = rng.normal(size=(2, 80, 7, 7, 3)).astype(np.float32)

    @jax.jit
    def ours(levels):
        grid = roi_align.RoiGrid.of(Pyramid.of(levels), boxes, 7, aligned)
        value, backward = jax.vjp(lambda levels: form(Pyramid.of(levels), grid), levels)
        return value, *backward(upstream)

    maps = [torch.tensor(level, requires_grad=True) for level in levels[:4]]
    rois = list(torch.tensor(boxes))
    chosen = ops.poolers.LevelMapper(2, 5)(rois)
    assert set(chosen.tolist()) == {0, 1, 2, 3}
    expected = sum(
        ops.roi_align(x.permute(0, 3, 1, 2), rois, 7, 1 / STRIDES[i], 2, aligned)
        * (chosen == i)[:, None, None, None]
        for i, x in enumerate(maps)
    )
    expected = expected.permute(0, 2, 3, 1).reshape(upstream.shape)
    expected.backward(torch.tensor(upstream))

    value, gradients = ours(levels)
    np.testing.assert_allclose(value, expected.detach(), atol=1e-4)
    for gradient, x in zip(gradients, maps, strict=False):
        np.testing.assert_allclose(gradient, x.grad, atol=3e-4)


def test_an_empty_padding_box_pools_finite_values(levels):
    assert np.isfinite(
        jax.jit(roi_align.roi_align, static_argnums=2)(Pyramid.of(levels), np.zeros((2, 1, 4)), 7)
    ).all()


def test_mask_targets_match_roi_align_on_the_whole_image(rng, random_boxes):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("torchvision.ops")
    mask = rng.integers(256, size=(56, 56), dtype=np.uint8)
    image = np.zeros((1, 1, 300, 300), np.float32)
    image[..., 120:176, 100:156] = mask / 255
    rois = random_boxes(30, extent=60, sides=(10, 120)) + 110
    expected = ops.roi_align(torch.tensor(image), [torch.tensor(rois)], 28, 1, 2, aligned=True)
    ours = roi_align.crop_masks(mask[None], np.float32([[100, 120, 156, 176]]), rois, 28)
    np.testing.assert_allclose(ours, expected[:, 0], atol=1e-4)
