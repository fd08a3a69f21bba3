import numpy as np
import pytest

from s4jax.geometry import boxes
from s4jax.ops.anchors import anchors
from s4jax.ops.box_coding import ROI_CODER

SHAPES = [(24, 40), (12, 20), (6, 10), (3, 5), (2, 3)]
SIZES, RATIOS = (32, 64, 128, 256, 512), (0.2, 1.0, 2.0)


def test_rounded_anchors_are_torchvisions():
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    detection = torchvision.models.detection
    generator = detection.rpn.AnchorGenerator(tuple((s,) for s in SIZES), (RATIOS,) * 5)
    images = detection.image_list.ImageList(torch.zeros(1, 3, 96, 160), [(96, 160)])
    (expected,) = generator(images, [torch.zeros(1, 1, *shape) for shape in SHAPES])
    np.testing.assert_array_equal(anchors(SHAPES, SIZES, RATIOS, rounded=True), expected)


def test_exact_anchors_have_their_area_ratio_and_stride():
    last = np.asarray(anchors(SHAPES, SIZES, RATIOS))[-3:]
    width, height = boxes.sizes(last).T
    np.testing.assert_allclose([width * height, height / width], [[512**2] * 3, RATIOS], 1e-5)
    np.testing.assert_allclose(boxes.centres(last), [[128, 64]] * 3, 1e-5)


def test_decoding_undoes_encoding(random_boxes):
    wanted, references = random_boxes(200), random_boxes(200)
    decoded = ROI_CODER.decode(ROI_CODER.encode(wanted, references), references)
    np.testing.assert_allclose(decoded, wanted, atol=1e-3)
