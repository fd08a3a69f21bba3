import jax
import jax.numpy as jnp
import numpy as np
import pytest

from s4jax.config import LossConfig, ModelConfig
from s4jax.geometry import boxes
from s4jax.models import initial
from s4jax.models.detector import Detector
from s4jax.models.variables import as_variables
from s4jax.ops.anchors import anchors
from s4jax.ops.matching import Samples
from s4jax.ops.pyramid import STRIDES, Pyramid
from s4jax.ops.selection import Proposals
from s4jax.structures import State
from s4jax.structures.batch import PADDING, Targets
from s4jax.training import losses
from s4jax.training.supervised import Supervised

SHAPES = [(256 // stride, 256 // stride) for stride in STRIDES]
ANCHORS = np.asarray(anchors(SHAPES, (32, 64, 128, 256, 512), (0.5, 1, 2)))
WORD, CROWD, DECOY = [20, 20, 60, 50], [0, 0, 128, 256], [180, 180, 215, 210]
LABELS = Targets(
    boxes=np.float32([WORD, CROWD, DECOY, [0, 0, 0, 0]]),
    classes=np.zeros(4, np.int32),
    states=np.int32([State.POSITIVE, State.IGNORE, State.HARD_NEGATIVE, PADDING]),
    confidence=np.float32([0.6, 1, 1, 0]),
    is_region=np.ones(4, bool),
    has_mask=np.zeros(4, bool),
    masks=np.zeros((4, 0, 0), np.uint8),
)


def draw_anchors(key):
    samples = Supervised(LossConfig(anchors=32)).sample_anchors(
        key, jax.device_put(LABELS), jnp.asarray(ANCHORS)
    )
    return jnp.asarray(ANCHORS)[samples.candidates], samples


def draw_rois(key):
    proposals = Proposals(ANCHORS[::5], np.arange(len(ANCHORS[::5])) % 2 == 0)
    return Supervised(LossConfig(rois=32)).sample_rois(key, jax.device_put(LABELS), proposals)


@pytest.mark.parametrize(("draw", "limit"), [(draw_anchors, 0.3), (draw_rois, 0.5)])
def test_both_stages_spare_ignores_and_always_draw_hard_negatives(draw, limit):
    keys = jax.random.split(jax.random.key(0), 20)
    drawn, samples = jax.device_get(jax.jit(jax.vmap(draw))(keys))
    assert samples.used.all()
    for own, foreground in zip(drawn, samples.foreground, strict=True):
        assert foreground.any()  # The word lies inside the crowd, and still counts.
        assert boxes.coverage(own[~foreground], np.float32([CROWD])).max() < limit
        assert boxes.iou(own[~foreground], np.float32([DECOY])).max() > 0.7
        assert boxes.area(own).min() > 0


@pytest.mark.parametrize("soft_objectness", [False, True])
def test_soft_targets_set_where_each_stage_is_at_rest_and_unused_slots_cost_nothing(
    soft_objectness,
):
    detector = Detector(ModelConfig(depth=18, width=4, fpn_channels=4, box_head_width=4), 1)
    weights = {path: jnp.zeros(x.shape) for path, x in initial.weight_shapes(detector).items()}
    objective = Supervised(LossConfig(soft_objectness=soft_objectness))
    pyramid = Pyramid.of([jnp.zeros((1, *shape, 4)) for shape in SHAPES])
    first = np.array([[True, False]])
    samples = Samples(np.int32([[0, 0]]), np.int32([[0, 0]]), first, first)
    targets = jax.tree.map(lambda x: x[None], LABELS)

    def loss(weights):
        bound = detector.bind(as_variables(weights))
        rpn = objective.rpn_terms(bound, pyramid, samples, targets)["rpn_class"]
        box = objective.box_terms(bound, pyramid, np.float32([[WORD, DECOY]]), samples, targets)
        return rpn.total + box["class"].total

    gradient = jax.jit(jax.grad(loss))(weights)  # Probability minus target, at probability 0.5.
    np.testing.assert_allclose(gradient["box_head/logits/bias"], [0.1, -0.1], 1e-5)
    expected = -0.1 if soft_objectness else -0.5
    np.testing.assert_allclose(gradient["rpn/objectness/bias"], [expected, 0, 0], 1e-5)


def test_losses_on_known_values():
    logits = jnp.log(jnp.array([[0.5, 0.2, 0.3]] * 3))
    ours = jax.jit(losses.class_loss)(logits, jnp.array([1, 1, 0]), jnp.array([1, 0.75, 0]))
    expected = -np.log([0.3, 0.3**0.75 * 0.5**0.25, 0.5])
    np.testing.assert_allclose(ours, expected, 1e-6)
    errors = jnp.array([0.5, -2, 0, 0])
    assert losses.box_loss(errors, jnp.zeros(4), beta=0) == 2.5
    assert losses.box_loss(errors, jnp.zeros(4), beta=1) == 0.125 + 1.5
