"""Objectives that ask a student to agree with itself on two views: S4OD's, and CSD's."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from s4jax.config import ConsistencyConfig
from s4jax.data.second_view import SecondView
from s4jax.models.detector import Detector
from s4jax.models.heads import BOX_BINS
from s4jax.ops.views import carry_boxes, carry_grids_back
from s4jax.structures import State
from s4jax.structures.batch import Batch
from s4jax.training.objective import Term
from s4jax.training.supervised import Supervised

_TINY = 1e-12  # A length's gradient at 0 is NaN.


def feature_distance(
    first: Float[Array, "*n features"], second: Float[Array, "*n features"], normalise: bool
) -> Float[Array, "*n"]:
    """The first term of S4OD's Eq. 5, for each box."""
    if normalise:
        first, second = (x / _length(x)[..., None] for x in (first, second))
    return _length(first - second)


def jensen_shannon(
    first: Float[Array, "*n classes"], second: Float[Array, "*n classes"]
) -> Float[Array, "*n"]:
    """The divergence between the class distributions that two sets of logits give."""
    both = jax.nn.log_softmax(jnp.stack([first, second]))
    middle = jax.nn.logsumexp(both, axis=0) - jnp.log(2)
    return (jnp.exp(both) * (both - middle)).sum(axis=-1).mean(axis=0)


def mirror_distance(
    deltas: Float[Array, "*n classes 4"], mirrored: Float[Array, "*n classes 4"]
) -> Float[Array, "*n"]:
    """CSD's localisation term: in a mirror, only the shift along x changes its sign."""
    return jnp.square(deltas - mirrored.at[..., 0].multiply(-1)).mean(axis=(-2, -1))


@dataclasses.dataclass(frozen=True)
class SelfSupervised:
    """S4OD's Eq. 2 plus Eq. 5. Labelled images get the usual loss alone."""

    supervised: Supervised
    config: ConsistencyConfig
    ramps_ema = True

    @property
    def second_view(self) -> SecondView:
        return SecondView(self.config.turns, self.config.flip, self.config.crop)

    def __call__(
        self,
        student: Detector,
        teacher: Detector | None,
        batch: Batch,
        keys: PRNGKeyArray,
        progress: Array,
    ) -> dict[str, Term]:
        view, second, is_mined = batch.view, batch.second_view, ~batch.is_labelled
        assert second is not None
        keys, second_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        pyramid, other = (
            student.features(each.images, each.sizes, keys) for each in (view, second)
        )
        terms = self.supervised.terms(student, pyramid, view, keys)
        transformed = self.supervised.terms(student, other, second, second_keys, is_mined)

        boxes = view.targets.boxes
        there = student.pool(other, carry_boxes(boxes, batch.to_second_view), BOX_BINS, boxes)
        pooled = (
            student.pool(pyramid, boxes, BOX_BINS),
            carry_grids_back(there, batch.to_second_view),
        )
        here, there = (jax.lax.collapse(x, 2).astype(jnp.float32) for x in pooled)
        distances = feature_distance(here, there, normalise=not self.config.literal)
        counted = (view.targets.states == State.POSITIVE) & is_mined[:, None]
        total = _weight(self.config, progress) * distances.sum(where=counted)
        terms["consistency"] = Term(total, (is_mined if self.config.literal else counted).sum())
        return terms | {f"transformed_{name}": term for name, term in transformed.items()}


@dataclasses.dataclass(frozen=True)
class MirrorConsistency:
    """CSD (Jeong et al.): the usual loss on labelled images, and on all images the same
    predictions for an RoI and its mirror image. `selective` keeps only RoIs on positives."""

    supervised: Supervised
    config: ConsistencyConfig
    selective: bool
    second_view = SecondView(flip=1.0)
    ramps_ema = True

    def __call__(
        self,
        student: Detector,
        teacher: Detector | None,
        batch: Batch,
        keys: PRNGKeyArray,
        progress: Array,
    ) -> dict[str, Term]:
        view, second = batch.view, batch.second_view
        assert second is not None
        pyramid, other = (
            student.features(each.images, each.sizes, keys) for each in (view, second)
        )
        drawn = self.supervised.sample(student, pyramid, view, keys)
        terms = self.supervised.on_samples(student, pyramid, view, drawn, batch.is_labelled)

        _, boxes, rois = drawn
        logits, deltas = student.box_head(student.pool(pyramid, boxes, BOX_BINS))
        mirrored = carry_boxes(boxes, batch.to_second_view)
        other_logits, other_deltas = student.box_head(
            student.pool(other, mirrored, BOX_BINS, boxes)
        )
        counted, weight = (
            rois.foreground if self.selective else rois.used,
            _weight(self.config, progress),
        )
        distances = {
            "class_consistency": jensen_shannon(logits, other_logits),
            "box_consistency": mirror_distance(deltas, other_deltas),
        }
        return terms | {
            name: Term(weight * each.sum(where=counted), counted.sum())
            for name, each in distances.items()
        }


def _weight(config: ConsistencyConfig, progress: Array) -> Array:
    return config.weight * (jnp.minimum(progress / config.ramp, 1) if config.ramp else jnp.ones(()))


def _length(x: Array) -> Array:
    return jnp.sqrt(jnp.square(x).sum(axis=-1) + _TINY)
