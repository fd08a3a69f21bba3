"""Faster and Mask R-CNN. Calling it predicts; objectives call its stages one by one."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

from s4jax.config import ModelConfig
from s4jax.models.backbones.base import BranchScales
from s4jax.models.backbones.factory import create_backbone
from s4jax.models.heads import BOX_BINS, MASK_BINS, BoxHead, MaskHead, RpnHead
from s4jax.models.necks import FPN, ScaleAdapter
from s4jax.ops.anchors import anchors
from s4jax.ops.packing import map_packed
from s4jax.ops.pyramid import STRIDES, Pyramid
from s4jax.ops.roi_align import roi_align
from s4jax.ops.selection import Found, Proposals, select_detections, select_proposals

_DROP_PATH_STREAM = 2**20  # Distinct from the indices that `jax.random.split` folds in.


class Detector(nn.Module):
    config: ModelConfig
    classes: int
    dtype: Any = jnp.float32
    describes: bool = False
    """Whether detections come with their RoI features."""
    drop_path: float = 0.0
    """The probability of dropping the last backbone block in training. Earlier ones have less."""
    remat: bool = False
    """Whether the backward pass recomputes each backbone block's activations."""

    def setup(self) -> None:
        config = self.config
        self.backbone = create_backbone(config, self.remat)
        self.scale_adapter = ScaleAdapter(config.fpn_channels)
        self.fpn = FPN(config.fpn_channels)
        self.rpn = RpnHead(config.fpn_channels, len(config.anchor_ratios))
        self.box_head = BoxHead(config.box_head_width, self.classes, config.class_agnostic_boxes)
        self.mask_head = MaskHead(config.mask_channels, config.mask_layers, self.classes)

    def __call__(
        self,
        images: UInt8[Array, "batch height width 3"],
        sizes: Float[Array, "batch 2"],
        min_score: float = 0.0,
    ) -> Found:
        """`min_score` raises the config's own without a new compilation."""
        return self.detect(self.features(images, sizes), sizes, min_score)

    def detect(
        self, pyramid: Pyramid, sizes: Float[Array, "batch 2"], min_score: float = 0.0
    ) -> Found:
        """Runs the RPN and the RoI heads on the result of `features`."""
        config = self.config
        proposals = self.propose(pyramid, sizes, config.candidates, config.proposals)
        logits, deltas = self.box_head(self.pool(pyramid, proposals.boxes, BOX_BINS))
        select = functools.partial(
            select_detections,
            min_score=config.min_score,
            threshold=config.detection_nms,
            keep=config.max_detections,
            voting_iou=config.box_voting_iou,
        )
        found = jax.vmap(select)(logits, deltas, proposals, sizes)
        found = found._replace(real=found.real & (found.scores >= min_score))
        if self.describes:
            pooled = jax.lax.collapse(self.pool(pyramid, found.boxes, BOX_BINS), 2)
            found = found._replace(pooled=pooled.astype(jnp.bfloat16))
        return found._replace(masks=self._segment(pyramid, found)) if config.masks else found

    def features(
        self,
        images: UInt8[Array, "batch height width 3"],
        sizes: Float[Array, "batch 2"],
        keys: PRNGKeyArray | None = None,
    ) -> Pyramid:
        """Computes the feature pyramid.

        Args:
            images: Canvases whose sides are multiples of 32.
            sizes: Each image's height and width. The padding is treated as the mean color.
            keys: In training, one random key per image for drop path.
        """
        rows, columns = (jnp.arange(images.shape[1 + axis]) < sizes[:, [axis]] for axis in (0, 1))
        inside = rows[:, :, None, None] & columns[:, None, :, None]
        normalized = jnp.where(inside, self.backbone.normalize_pixels(images), 0)
        feature_maps = self.backbone(normalized.astype(self.dtype), self._sample_drop_path(keys))
        if self.backbone.strides != STRIDES[:4]:
            feature_maps = self.scale_adapter(feature_maps)
        return self.fpn(feature_maps)

    def _sample_drop_path(self, keys: PRNGKeyArray | None) -> BranchScales | None:
        if keys is None or not self.drop_path:
            return None
        keep_probabilities = 1 - jnp.linspace(0, self.drop_path, len(self.backbone.block_names))
        keys = jax.vmap(jax.random.fold_in, (0, None))(keys, _DROP_PATH_STREAM)
        kept = jax.vmap(jax.random.bernoulli, (0, None))(keys, keep_probabilities)
        return (kept / keep_probabilities).T.astype(self.dtype)

    def anchors(self, pyramid: Pyramid) -> Float[Array, "anchors 4"]:
        config = self.config
        return anchors(
            pyramid.shapes, config.anchor_sizes, config.anchor_ratios, config.torchvision_geometry
        )

    def propose(
        self, pyramid: Pyramid, sizes: Float[Array, "batch 2"], candidates: int, keep: int
    ) -> Proposals:
        """No gradient flows through proposals."""
        levels = jax.lax.stop_gradient([self.rpn(level) for level in pyramid.levels()])
        select = functools.partial(
            select_proposals,
            anchors=self.anchors(pyramid),
            candidates=candidates,
            threshold=self.config.proposal_nms,
            keep=keep,
        )
        return jax.vmap(select)(levels, sizes)

    def pool(
        self,
        pyramid: Pyramid,
        boxes: Float[Array, "batch rois 4"],
        bins: int,
        level_of: Float[Array, "batch rois 4"] | None = None,
    ) -> Float[Array, "batch rois bins bins channels"]:
        return roi_align(pyramid, boxes, bins, not self.config.torchvision_geometry, level_of)

    def pure_mask_head(self) -> tuple[Callable[..., Any], Any]:
        """The head as a function, and its first argument. A bound module cannot run in a loop."""
        head, variables = self.mask_head.unbind()
        return head.apply, variables

    def _segment(self, pyramid: Pyramid, found: Found) -> Float[Array, "batch n 28 28"]:
        rows = jax.tree.map(
            lambda x: jax.lax.collapse(x, 0, 2),
            (self.pool(pyramid, found.boxes, MASK_BINS), found.classes),
        )
        if self.is_initializing():
            self.mask_head(*rows)
        head, variables = self.pure_mask_head()
        logits = map_packed(lambda chunk: head(variables, *chunk), rows, found.real.ravel())
        return jax.nn.sigmoid(logits).reshape(*found.real.shape, *logits.shape[1:])
