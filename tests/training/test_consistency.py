import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from s4jax import config as configs
from s4jax.config import ConsistencyConfig, LossConfig, ModelConfig
from s4jax.data.batches import Batches
from s4jax.data.second_view import SecondView
from s4jax.geometry import affine
from s4jax.models.detector import Detector
from s4jax.ops.matching import Samples
from s4jax.ops.pyramid import STRIDES, Pyramid
from s4jax.ops.views import carry_boxes, carry_grids_back
from s4jax.structures import State
from s4jax.structures.batch import PADDING, Batch, Targets, View
from s4jax.training import consistency
from s4jax.training.supervised import Supervised
from tests import toy


def test_the_distance_on_known_values_and_its_gradient_at_zero():
    first, second = jnp.array([3.0, 4.0]), jnp.array([0.0, 8.0])
    assert consistency.feature_distance(first, second, normalise=False) == pytest.approx(5)
    assert consistency.feature_distance(first, second, True) == pytest.approx(np.sqrt(0.4))
    for point in (first, 0 * first):
        assert not jax.grad(consistency.feature_distance)(point, point, True).any()


def test_jensen_shannon_agrees_with_torch():
    torch = pytest.importorskip("torch")
    logits = np.random.default_rng(0).normal(size=(2, 5, 4)).astype("f4")
    both = torch.tensor(logits).softmax(-1)
    parts = torch.nn.functional.kl_div(both.mean(0).log().expand_as(both), both, reduction="none")
    np.testing.assert_allclose(consistency.jensen_shannon(*logits), parts.sum(-1).mean(0), 1e-4)


def test_in_a_mirror_only_the_shift_along_x_changes_sign():
    deltas = jnp.array([[1.0, 2, 3, 4]])
    assert consistency.mirror_distance(deltas, jnp.array([[-1.0, 2, 3, 4]])) == 0
    assert consistency.mirror_distance(deltas, deltas) == 1


@pytest.mark.parametrize("mirror", [0, 1])
@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_features_that_turn_with_the_image_are_at_no_distance(turn, mirror):
    rng, size = np.random.default_rng(0), np.array([256, 128])
    levels = [rng.normal(size=(1, *size[::-1] // stride, 2)).astype("f4") for stride in STRIDES]
    turned = [np.rot90(x[:, :, :: 1 - 2 * mirror], -turn // 90, (1, 2)) for x in levels]
    matrix = SecondView((turn,), mirror).matrix(size, size, np.zeros((0, 4)), turn % 180 > 0, rng)
    boxes, matrix = np.float32([[[20, 30, 90, 70], [9, 5, 250, 120]]]), np.float32([matrix])
    detector = Detector(ModelConfig(), 1).bind({})
    there = detector.pool(Pyramid.of(turned), carry_boxes(boxes, matrix), 7, boxes)
    here = detector.pool(Pyramid.of(levels), boxes, 7)
    np.testing.assert_allclose(carry_grids_back(there, matrix), here, atol=1e-4)


def test_a_zoomed_box_is_pooled_at_the_level_of_its_original():
    levels = [jnp.full((1, 512 // stride, 512 // stride, 1), stride, "f4") for stride in STRIDES]
    box, detector = np.float32([[[8, 8, 228, 228]]]), Detector(ModelConfig(), 1).bind({})
    zoomed = carry_boxes(box, np.float32([affine.scaling(1.1, 1.1)]))
    assert detector.pool(Pyramid.of(levels), zoomed, 7).mean() == pytest.approx(16)
    assert detector.pool(Pyramid.of(levels), zoomed, 7, box).mean() == pytest.approx(8)


class Flat(Detector):
    """Its features are the image's colour, everywhere."""

    def features(self, images, sizes, keys=None):
        return Pyramid.of([jnp.float32(images[:, ::stride, ::stride]) for stride in STRIDES])


@dataclasses.dataclass(frozen=True)
class FixedSamples(Supervised):
    """Three anchors and RoIs an image, of which the first is foreground."""

    def sample(self, detector, pyramid, view, keys):
        zeros, slot = jnp.zeros((2, 4), int), jnp.tile(jnp.arange(4), (2, 1))
        samples = Samples(zeros, zeros, slot < 1, slot < 3)
        return samples, view.targets.boxes[:, [0] * 4], samples


@dataclasses.dataclass(frozen=True)
class Counts(Supervised):
    def terms(self, detector, pyramid, view, keys, counted=None):
        return {"images": len(keys) if counted is None else counted.sum()}


@pytest.mark.parametrize(
    ("literal", "progress", "expected"),
    [(False, 1, np.sqrt(2)), (False, 0.15, np.sqrt(2) / 2), (True, 1, 2 * 7 * 5)],
)
def test_equation_5_covers_the_mined_positives_and_adds_one_detection_loss_an_image(
    literal, progress, expected
):
    def view(colour):
        states = np.int32([[State.POSITIVE, State.POSITIVE, State.IGNORE, PADDING]] * 2)
        boxes = np.tile(np.float32([8, 8, 40, 40]), (2, 4, 1))
        targets = Targets(boxes, None, states, None, None, None, None)
        return View(np.tile(np.uint8(colour), (2, 64, 64, 1)), None, targets)

    batch = Batch(
        view([3, 0, 0]), np.array([True, False]), view([0, 4, 0]), np.float32([np.eye(3)] * 2)
    )
    objective = consistency.SelfSupervised(Counts(LossConfig()), ConsistencyConfig(literal=literal))
    keys = jax.random.split(jax.random.key(0), 2)
    terms = objective(Flat(ModelConfig(), 1).bind({}), None, batch, keys, progress)
    assert (terms["images"], terms["transformed_images"]) == (2, 1)
    assert terms["consistency"].total / terms["consistency"].samples == pytest.approx(
        expected, 1e-5
    )


@pytest.mark.parametrize("selective", [False, True])
def test_csd_learns_labels_from_labelled_images_alone_and_agreement_from_all(selective):
    config = configs.load("demo", {"model.masks": False, "train.batch_size": 2})
    objective = consistency.MirrorConsistency(
        FixedSamples(config.loss), config.consistency, selective
    )
    batch = Batches([toy.shapes("a", 2)] * 2, config, objective.second_view)(0)
    detector = Flat(dataclasses.replace(config.model, fpn_channels=3), 3)
    shapes = jax.eval_shape(detector.init, jax.random.key(0), *batch.view[:2])
    rng = np.random.default_rng(0)
    variables = jax.tree.map(lambda x: rng.normal(0, 0.02, x.shape).astype("f4"), shapes)
    terms = jax.jit(
        lambda: objective(detector.bind(variables), None, jax.device_put(batch), None, 1)
    )()
    assert terms["class"].samples == terms["rpn_class"].samples == 3
    assert terms["class_consistency"].samples == (2 if selective else 6)
    assert terms["class_consistency"].total > 0
