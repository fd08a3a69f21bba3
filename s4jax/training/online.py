"""The online teacher: the student's moving average labels each unlabelled image as it comes."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from s4jax import runtime
from s4jax.config import OnlineConfig
from s4jax.data.second_view import SecondView
from s4jax.geometry import boxes
from s4jax.models.detector import Detector
from s4jax.models.heads import BOX_BINS
from s4jax.ops.packing import map_packed
from s4jax.ops.pyramid import Pyramid
from s4jax.ops.selection import Found
from s4jax.ops.views import carry_boxes, carry_grids_back
from s4jax.structures import State
from s4jax.structures.batch import PADDING, Batch, Targets
from s4jax.training.mixup import apply_mixup, concatenate_targets
from s4jax.training.objective import Term
from s4jax.training.supervised import Supervised

_SAME_OBJECT = 0.5  # IoU.


@dataclasses.dataclass(frozen=True)
class OnlineTeacher:
    """The usual loss, on the mined labels and on what the teacher adds from a weak view."""

    supervised: Supervised
    positive_scores: tuple[float, ...]
    """For each class."""
    config: OnlineConfig
    second_view: SecondView

    @property
    def ramps_ema(self) -> bool:
        return self.config.ema_ramp

    def __call__(
        self,
        student: Detector,
        teacher: Detector | None,
        batch: Batch,
        keys: PRNGKeyArray,
        progress: Array,
    ) -> dict[str, Term]:
        assert teacher is not None
        supervised = self.supervised
        detections, teacher_pyramid = self._detect(teacher, batch)
        detections = _in_first_view(detections, batch.to_second_view)
        view = batch.view._replace(targets=jax.vmap(self.add)(batch.view.targets, detections))
        view, is_mixed = apply_mixup(view, batch.is_labelled, keys, supervised.mixup_probability)

        pyramid = student.features(view.images, view.sizes, keys)
        samples = supervised.sample(student, pyramid, view, keys)
        weights = jnp.ones(())
        if self.config.weight_background:
            _, rois, _ = samples
            source = teacher_pyramid, batch.to_second_view, batch.is_labelled
            weights = compute_background_weights(teacher, rois, *source)
            if supervised.mixup_probability:
                other = compute_background_weights(teacher, rois, *runtime.shift_batch(source))
                weights *= jnp.where(is_mixed[:, None], other, 1)
        return supervised.on_samples(student, pyramid, view, samples, None, weights)

    def add(self, mined: Targets, found: Found) -> Targets:
        """One image's labels. Mining saw more than one view, so its positives and hard negatives
        stand, as do crowds and cut-off objects. The teacher decides the rest and the safe zone."""
        is_ignore = mined.states == State.IGNORE
        is_open = (mined.states == PADDING) | (
            is_ignore & ~mined.is_region & (mined.confidence > 0)
        )
        inside, iou = (overlap(found.boxes, mined.boxes) for overlap in (boxes.coverage, boxes.iou))
        is_known = (jnp.where(is_ignore, inside, iou) >= _SAME_OBJECT) & ~is_open
        is_new = found.real & ~is_known.any(axis=1)
        trusted = found.scores >= jnp.asarray(self.positive_scores)[found.classes]
        doubted = found.scores >= (self._ignore_score)
        states = jnp.select(
            [is_new & trusted, is_new & doubted], [State.POSITIVE, State.IGNORE], PADDING
        )

        shape = len(states), *mined.masks.shape[1:]
        masks = (
            jnp.zeros(shape)
            if found.masks is None
            else jax.image.resize(found.masks, shape, "linear")
        )
        added = Targets(
            boxes=found.boxes,
            classes=found.classes,
            states=states,
            confidence=jnp.ones(len(states)),
            is_region=jnp.zeros(len(states), bool),
            has_mask=(masks >= 0.5).any(axis=(1, 2)),
            masks=(masks >= 0.5) * jnp.uint8(255),
        )
        return concatenate_targets(mined, added)

    @property
    def _ignore_score(self) -> float:
        return jnp.inf if self.config.ignore_score is None else self.config.ignore_score

    def _detect(self, teacher: Detector, batch: Batch) -> tuple[Found, Pyramid]:
        """Labelled images cost nothing, and get no detections."""
        assert batch.second_view is not None
        detector, variables = teacher.unbind()
        min_score = min(*self.positive_scores, self._ignore_score)
        detector = detector.clone(config=dataclasses.replace(detector.config, min_score=min_score))

        def detect(view: tuple[Array, Array]) -> tuple[Found, Pyramid]:
            (images, sizes), bound = view, detector.bind(variables)
            pyramid = bound.features(images, sizes)
            return bound.detect(pyramid, sizes), pyramid

        return map_packed(detect, batch.second_view[:2], ~batch.is_labelled)


def compute_background_weights(
    teacher: Detector,
    rois: Float[Array, "batch rois 4"],
    pyramid: Pyramid,
    to_teacher_view: Float[Array, "batch 3 3"],
    is_labelled: Bool[Array, " batch"],
) -> Float[Array, "batch rois"]:
    """Returns the teacher's background probability of each student RoI, or 1 on labelled images."""
    pooled = teacher.pool(pyramid, carry_boxes(rois, to_teacher_view), BOX_BINS)
    logits, _ = teacher.box_head(pooled)
    return jnp.where(is_labelled[:, None], 1, jax.nn.softmax(logits)[..., 0])


def _in_first_view(found: Found, to_second_view: Array) -> Found:
    masks = None if found.masks is None else carry_grids_back(found.masks, to_second_view)
    return found._replace(boxes=carry_boxes(found.boxes, _inverse(to_second_view)), masks=masks)


def _inverse(matrix: Array) -> Array:
    """By cofactors, which need no linear-algebra library on the device."""
    cofactors = jnp.cross(jnp.roll(matrix, -1, axis=1), jnp.roll(matrix, -2, axis=1))
    return cofactors.mT / cofactors[:, 2:, 2:]
