"""RoIAlign with 2x2 samples a bin, over a feature pyramid or over an object's mask."""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt8

from s4jax.geometry import boxes as box_ops
from s4jax.ops.pyramid import STRIDES, Pyramid

_POOLED_LEVELS = 4  # P6 serves the RPN alone.
_MATMUL_ROIS = 32  # At a time, since the interpolated rows take over a megabyte an RoI.


class Taps(NamedTuple):
    """Along one axis, each bin is a weighted sum of four cells: two for each of its samples."""

    cells: Int[Array, "*rois bins 4"]
    weights: Float[Array, "*rois bins 4"]

    def matrix(self, length: int) -> Float[Array, "*rois bins length"]:
        return (jax.nn.one_hot(self.cells, length) * self.weights[..., None]).sum(axis=-2)


def roi_align(
    pyramid: Pyramid,
    boxes: Float[Array, "batch rois 4"],
    bins: int,
    aligned: bool = True,
    level_of: Float[Array, "batch rois 4"] | None = None,
) -> Float[Array, "batch rois bins bins channels"]:
    """Pools each box from the level that suits its size, or that of its row in `level_of`.

    No gradient reaches the boxes.
    """
    pooled = RoiGrid.of(pyramid, jax.lax.stop_gradient(boxes), bins, aligned, level_of)
    # A TPU multiplies matrices far faster than it scatters.
    return jax.lax.platform_dependent(pyramid, pooled, tpu=by_matmul, default=by_gather)


def crop_masks(
    masks: UInt8[Array, "*n side side"],
    mask_boxes: Float[Array, "*n 4"],
    rois: Float[Array, "*n 4"],
    bins: int,
) -> Float[Array, "*n bins bins"]:
    """Mask targets: the share of each RoI bin that is covered, for masks stretched over boxes."""
    side = masks.shape[-1]
    scale = side / box_ops.sizes(mask_boxes).clip(1e-6)
    # Half a cell moves edges to centres, and one more passes the empty border added below.
    start = (rois[..., :2] - mask_boxes[..., :2]) * scale + 0.5
    extent = box_ops.sizes(rois) * scale
    across, down = (
        _taps(start[..., axis], extent[..., axis], jnp.asarray(side + 2), bins).matrix(side + 2)
        for axis in (0, 1)
    )
    return down[..., 1:-1] @ (masks / 255) @ across[..., 1:-1].mT


class RoiGrid(NamedTuple):
    """Where each RoI reads."""

    level: Int[Array, "batch rois"]
    down: Taps
    across: Taps

    @classmethod
    def of(
        cls, pyramid: Pyramid, boxes: Array, bins: int, aligned: bool, level_of: Array | None = None
    ) -> "RoiGrid":
        area = box_ops.area(boxes if level_of is None else level_of)
        # Eq. 1 of the FPN paper: a box of 224 pixels reads P4.
        level = jnp.floor(2 + jnp.log2(jnp.sqrt(area) / 224) + 1e-6)
        level = level.clip(0, _POOLED_LEVELS - 1).astype(jnp.int32)
        _, height, width = pyramid.layout(level)
        boxes = boxes / jnp.asarray(STRIDES)[level][..., None]
        start, extent = boxes[..., :2], box_ops.sizes(boxes)
        start, extent = (start - 0.5, extent) if aligned else (start, extent.clip(1))
        down = _taps(start[..., 1], extent[..., 1], height, bins)
        return cls(level, down, _taps(start[..., 0], extent[..., 0], width, bins))


def by_matmul(pyramid: Pyramid, grid: RoiGrid) -> Array:
    """Interpolates rows, then columns, on every level, with zero weights on all but one."""
    levels = pyramid.levels()[:_POOLED_LEVELS]

    def pool_one_roi_an_image(grid: RoiGrid) -> Array:
        pooled = []
        for level, features in enumerate(levels):
            down = grid.down.matrix(features.shape[1]) * (grid.level == level)[:, None, None]
            across = grid.across.matrix(features.shape[2])
            rows = jnp.einsum("biy,byxc->bixc", down.astype(features.dtype), features)
            pooled.append(jnp.einsum("bjx,bixc->bijc", across.astype(features.dtype), rows))
        return functools.reduce(jnp.add, pooled)

    by_roi = jax.tree.map(lambda x: x.swapaxes(0, 1), grid)
    return jax.lax.map(pool_one_roi_an_image, by_roi, batch_size=_MATMUL_ROIS).swapaxes(0, 1)


def by_gather(pyramid: Pyramid, grid: RoiGrid) -> Array:
    """Sums sixteen gathers, one for each pair of taps."""
    batch, cells, channels = pyramid.cells.shape
    start, _, width = pyramid.layout(grid.level)[..., None, None]
    rows = start + cells * jnp.arange(batch)[:, None, None, None] + grid.down.cells * width
    pairs = list(itertools.product(range(4), repeat=2))
    at = jnp.stack([rows[..., :, None, i] + grid.across.cells[..., None, :, j] for i, j in pairs])
    weights = jnp.stack(
        [
            grid.down.weights[..., :, None, i] * grid.across.weights[..., None, :, j]
            for i, j in pairs
        ]
    )
    return _weighted_rows(batch * cells, pyramid.cells.reshape(-1, channels), at, weights)


def _taps(start: Array, extent: Array, length: Array, bins: int) -> Taps:
    """Bilinear taps, in coordinates where cell i is centred on i. Beyond one cell out is zero."""
    at = start[..., None] + extent[..., None] * (jnp.arange(2 * bins) + 0.5) / (2 * bins)
    last = length[..., None] - 1
    inside = (at >= -1) & (at <= last + 1)
    at = at.clip(0, last)
    below = jnp.floor(at)
    cells = jnp.stack([below, jnp.minimum(below + 1, last)], axis=-1).astype(jnp.int32)
    weights = jnp.stack([1 - (at - below), at - below], axis=-1) * inside[..., None] / 2
    return Taps(*(x.reshape(*start.shape, bins, 4) for x in (cells, weights)))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _weighted_rows(length: int, table: Array, at: Array, weights: Array) -> Array:
    """The sum over taps of `weights * table[at]`. XLA fuses it, but not its automatic transpose."""
    terms = (
        table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False) * share[..., None]
        for rows, share in zip(at, weights, strict=True)
    )
    return functools.reduce(jnp.add, terms).astype(table.dtype)


def _weighted_rows_forward(length: int, table: Array, at: Array, weights: Array) -> tuple:
    return _weighted_rows(length, table, at, weights), (at, weights)


def _weighted_rows_backward(length: int, taps: tuple[Array, Array], upstream: Array) -> tuple:
    at, weights = taps
    # Many RoIs add to one cell, which bfloat16 would round away.
    total = jnp.zeros((length, upstream.shape[-1]), jnp.float32)
    total = total.at[at].add(weights[..., None] * upstream, mode="promise_in_bounds")
    return total.astype(upstream.dtype), None, None


_weighted_rows.defvjp(_weighted_rows_forward, _weighted_rows_backward)
