"""Mask R-CNN's own objective, on human and mined labels alike."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from s4jax.config import LossConfig
from s4jax.models.detector import Detector
from s4jax.models.heads import BOX_BINS, MASK_BINS, MASK_SIDE, choose
from s4jax.ops.box_coding import ANCHOR_CODER, ROI_CODER
from s4jax.ops.matching import Samples, match, sample
from s4jax.ops.packing import sum_packed
from s4jax.ops.pyramid import Pyramid
from s4jax.ops.roi_align import crop_masks
from s4jax.ops.selection import Proposals
from s4jax.structures import State
from s4jax.structures.batch import Batch, Targets, View
from s4jax.training import losses
from s4jax.training.mixup import apply_mixup
from s4jax.training.objective import Term

type Drawn = tuple[Samples, Float[Array, "batch rois 4"], Samples]
"""What each image is trained on: its anchors, and its RoIs' boxes and matches."""


@dataclasses.dataclass(frozen=True)
class Supervised:
    config: LossConfig
    mixup_probability: float = 0.0
    second_view = None
    ramps_ema = True

    def __call__(
        self,
        student: Detector,
        teacher: Detector | None,
        batch: Batch,
        keys: PRNGKeyArray,
        progress: Array,
    ) -> dict[str, Term]:
        view, _ = apply_mixup(batch.view, batch.is_labelled, keys, self.mixup_probability)
        return self.terms(student, student.features(view.images, view.sizes, keys), view, keys)

    def terms(
        self,
        detector: Detector,
        pyramid: Pyramid,
        view: View,
        keys: PRNGKeyArray,
        counted: Bool[Array, " batch"] | None = None,
    ) -> dict[str, Term]:
        """On all images, or on the `counted` ones."""
        drawn = self.sample(detector, pyramid, view, keys)
        return self.on_samples(detector, pyramid, view, drawn, counted)

    def on_samples(
        self,
        detector: Detector,
        pyramid: Pyramid,
        view: View,
        drawn: Drawn,
        counted: Bool[Array, " batch"] | None,
        background_weights: Float[Array, "batch rois"] | float = 1.0,
    ) -> dict[str, Term]:
        anchors, boxes, rois = drawn
        if counted is not None:
            anchors, rois = anchors.only(counted[:, None]), rois.only(counted[:, None])
        terms = self.rpn_terms(detector, pyramid, anchors, view.targets)
        terms |= self.box_terms(detector, pyramid, boxes, rois, view.targets, background_weights)
        if detector.config.masks:
            terms |= self.mask_terms(detector, pyramid, boxes, rois, view.targets)
        return terms

    def sample(self, detector: Detector, pyramid: Pyramid, view: View, keys: PRNGKeyArray) -> Drawn:
        anchor_keys, roi_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        sample_anchors = functools.partial(self.sample_anchors, anchors=detector.anchors(pyramid))
        config = self.config
        proposals = detector.propose(pyramid, view.sizes, config.candidates, config.proposals)
        boxes, rois = jax.vmap(self.sample_rois)(roi_keys, view.targets, proposals)
        return jax.vmap(sample_anchors)(anchor_keys, view.targets), boxes, rois

    def sample_anchors(self, key: PRNGKeyArray, targets: Targets, anchors: Array) -> Samples:
        matches = match(anchors, targets, *self.config.anchor_iou, keep_best=True)
        return sample(key, matches, self.config.anchors, max(self.config.anchors // 2, 1))

    def sample_rois(
        self, key: PRNGKeyArray, targets: Targets, proposals: Proposals
    ) -> tuple[Float[Array, "rois 4"], Samples]:
        """Positives and hard negatives join the proposals, so that each has a perfect one."""
        joins = (targets.states == State.POSITIVE) | (targets.states == State.HARD_NEGATIVE)
        real = jnp.concatenate([proposals.real, joins])
        boxes = jnp.concatenate([proposals.boxes, targets.boxes]) * real[:, None]
        matches = match(boxes, targets, self.config.roi_iou, self.config.roi_iou, keep_best=False)
        matches = matches._replace(background=matches.background & real)
        samples = sample(key, matches, self.config.rois, self._foreground_rois)
        return boxes[samples.candidates], samples

    def rpn_terms(
        self, detector: Detector, pyramid: Pyramid, samples: Samples, targets: Targets
    ) -> dict[str, Term]:
        matched = matched_objects(targets, samples)
        logits, deltas = detector.rpn.at(pyramid, samples.candidates)
        confidence = matched.confidence if self.config.soft_objectness else 1.0
        objectness = optax.sigmoid_binary_cross_entropy(logits, samples.foreground * confidence)
        wanted = ANCHOR_CODER.encode(matched.boxes, detector.anchors(pyramid)[samples.candidates])
        return {
            "rpn_class": Term(objectness.sum(where=samples.used), samples.used.sum()),
            "rpn_box": self._regression_term(deltas, wanted, samples),
        }

    def box_terms(
        self,
        detector: Detector,
        pyramid: Pyramid,
        boxes: Array,
        samples: Samples,
        targets: Targets,
        background_weights: Array | float = 1.0,
    ) -> dict[str, Term]:
        matched = matched_objects(targets, samples)
        logits, deltas = detector.box_head(detector.pool(pyramid, boxes, BOX_BINS))
        loss = losses.class_loss(logits, matched.classes, samples.foreground * matched.confidence)
        loss *= jnp.where(samples.foreground, 1, background_weights)
        wanted = ROI_CODER.encode(matched.boxes, boxes)
        return {
            "class": Term(loss.sum(where=samples.used), samples.used.sum()),
            "box": self._regression_term(choose(deltas, matched.classes), wanted, samples),
        }

    def mask_terms(
        self, detector: Detector, pyramid: Pyramid, boxes: Array, samples: Samples, targets: Targets
    ) -> dict[str, Term]:
        boxes, samples = jax.tree.map(lambda x: x[:, : self._foreground_rois], (boxes, samples))
        matched = matched_objects(targets, samples)
        wanted = crop_masks(matched.masks, matched.boxes, boxes, MASK_SIDE)
        real = samples.foreground & matched.has_mask
        rows = detector.pool(pyramid, boxes, MASK_BINS), (matched.classes, wanted), real
        head, variables = detector.pure_mask_head()

        def loss(variables: dict, pooled: Array, labels: tuple[Array, Array]) -> Array:
            return losses.mask_loss(head(variables, pooled, labels[0]), labels[1])

        total = sum_packed(
            loss, variables, *jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), rows)
        )
        return {"mask": Term(total, real.sum())}

    @property
    def _foreground_rois(self) -> int:
        return self.config.rois // 4

    def _regression_term(self, deltas: Array, wanted: Array, samples: Samples) -> Term:
        """Summed over the foreground but divided by all samples, as in Fast R-CNN."""
        loss = losses.box_loss(deltas, wanted, self.config.box_beta)
        return Term(loss.sum(where=samples.foreground), samples.used.sum())


def matched_objects(targets: Targets, samples: Samples) -> Targets:
    """Each sample's object."""
    return jax.tree.map(lambda x: jax.vmap(lambda rows, at: rows[at])(x, samples.objects), targets)
