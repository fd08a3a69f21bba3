"""Between two views of an image whose affine map only turns by right angles, mirrors and zooms."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from s4jax.geometry.boxes import enclose


def carry_boxes(
    boxes: Float[Array, "batch n 4"], matrix: Float[Array, "batch 3 3"]
) -> Float[Array, "batch n 4"]:
    # Written out, since an accelerator would round a matmul's coordinates to bfloat16.
    x, y = boxes[..., 0::2, None], boxes[..., 1::2, None]
    by_x, by_y, shift = (matrix[:, None, None, :2, column] for column in range(3))
    return enclose(x * by_x + y * by_y + shift)


def carry_grids_back(
    grids: Float[Array, "batch n side side ..."], matrix: Float[Array, "batch 3 3"]
) -> Float[Array, "batch n side side ..."]:
    """Lays grids that are stretched over boxes in the second view as the first would see them."""
    side = grids.shape[2]
    down, across = jnp.indices((side, side))[:, None]
    linear = matrix[:, :2, :2, None, None]
    along_x, along_y = linear.sum(axis=1).swapaxes(0, 1)
    across = jnp.where(along_x < 0, side - 1 - across, across)
    down = jnp.where(along_y < 0, side - 1 - down, down)
    is_sideways = jnp.abs(linear[:, 0, 1]) > jnp.abs(linear[:, 0, 0])
    source = jnp.where(is_sideways, across * side + down, down * side + across)
    # As a product, which XLA cannot fuse into each of the sixteen taps of RoIAlign's gradient.
    choice = jax.nn.one_hot(source, side * side, dtype=grids.dtype)
    return jnp.einsum("byxk,bnk...->bnyx...", choice, jax.lax.collapse(grids, 2, 4))
