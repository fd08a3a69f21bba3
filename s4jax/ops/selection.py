"""From a stage's raw outputs for one image to its best distinct boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from s4jax.geometry.boxes import clip, iou, sizes
from s4jax.geometry.ragged import owners
from s4jax.ops.box_coding import ANCHOR_CODER, ROI_CODER
from s4jax.ops.nms import nms


class Proposals(NamedTuple):
    boxes: Float[Array, "*batch n 4"]
    real: Bool[Array, "*batch n"]


class Found(NamedTuple):
    """Detections, best first, padded to a static number."""

    boxes: Float[Array, "*batch n 4"]
    classes: Int[Array, "*batch n"]
    scores: Float[Array, "*batch n"]
    real: Bool[Array, "*batch n"]
    masks: Float[Array, "*batch n 28 28"] | None = None
    """Probabilities, stretched over the box."""
    pooled: Float[Array, "*batch n features"] | None = None
    """Each box's RoI features, for a selective net."""


def select_proposals(
    levels: Sequence[tuple[Float[Array, " _"], Float[Array, "_ 4"]]],
    size: Float[Array, " 2"],
    anchors: Float[Array, "anchors 4"],
    candidates: int,
    threshold: float,
    keep: int,
) -> Proposals:
    """Takes each level's best `candidates` by logit, then the best `keep` after NMS by level."""
    start, scores, boxes = 0, [], []
    for logits, deltas in levels:
        best, at = jax.lax.top_k(logits, min(candidates, len(logits)))
        scores.append(best)
        boxes.append(ANCHOR_CODER.decode(deltas[at], anchors[start + at]))
        start += len(logits)
    groups = jnp.asarray(owners(scores))
    clipped = clip(jnp.concatenate(boxes), *size)
    entered = jnp.where(sizes(clipped).min(axis=-1) >= 1e-3, jnp.concatenate(scores), -jnp.inf)
    kept, real = nms(clipped, entered, groups, threshold, keep)
    return Proposals(clipped[kept], real)


def select_detections(
    logits: Float[Array, "rois classes+1"],
    deltas: Float[Array, "rois classes 4"],
    proposals: Proposals,
    size: Float[Array, " 2"],
    min_score: float,
    threshold: float,
    keep: int,
    voting_iou: float | None = None,
) -> Found:
    """The best `keep` pairs of RoI and class after NMS by class, and optionally box voting."""
    rois, classes, _ = deltas.shape
    boxes = clip(ROI_CODER.decode(deltas, proposals.boxes[:, None]), *size)
    scores = jax.nn.softmax(logits)[:, 1:]
    entered = (scores >= min_score) & (sizes(boxes).min(axis=-1) >= 1e-2) & proposals.real[:, None]
    # An RoI's scores sum to at most 1, which bounds how many can pass `min_score`.
    most = rois * (classes if classes * min_score <= 1 else int(1 / min_score))
    scores, at = jax.lax.top_k(jnp.where(entered, scores, -jnp.inf).ravel(), most)
    boxes, labels = boxes.reshape(-1, 4)[at], at % classes
    kept, real = nms(boxes, scores, labels, threshold, keep)
    voted = (
        boxes[kept] if voting_iou is None else vote_boxes(boxes, scores, labels, kept, voting_iou)
    )
    return Found(voted, labels[kept], jnp.where(real, scores[kept], 0), real)


def vote_boxes(
    boxes: Float[Array, "n 4"],
    scores: Float[Array, " n"],
    labels: Int[Array, " n"],
    kept_indices: Int[Array, " kept"],
    min_iou: float,
) -> Float[Array, "kept 4"]:
    """Replaces each kept box by the score-weighted mean of its neighbours (Gidaris and Komodakis).

    A neighbour has the same label and an IoU of at least `min_iou`. Padding has a score of -inf.
    """
    is_neighbor = iou(boxes[kept_indices], boxes) >= min_iou
    is_neighbor &= labels[kept_indices, None] == labels
    weights = is_neighbor * scores.clip(0)
    weights /= weights.sum(axis=1, keepdims=True).clip(1e-12)
    return jnp.matmul(weights, boxes, precision="highest")
