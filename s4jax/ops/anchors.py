"""The anchors of a feature pyramid."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from s4jax.ops.pyramid import STRIDES


def anchors(
    shapes: Sequence[tuple[int, int]],
    sizes: Sequence[int],
    ratios: Sequence[float],
    rounded: bool = False,
) -> Float[Array, "anchors 4"]:
    """One box for each level, row, column and ratio, in that order.

    `rounded` is torchvision's way: whole corners, and a grid spaced by the canvas's size over the
    level's, rounded down, which is less than 64 on P6 unless 64 divides the canvas.
    """
    canvas = np.multiply(shapes[0], STRIDES[0])
    root = np.sqrt(np.asarray(ratios, np.float32))
    unit = np.stack([-1 / root, -root, 1 / root, root], axis=-1) / 2
    levels = []
    for shape, size, stride in zip(shapes, sizes, STRIDES, strict=True):
        cell = (unit * size).round() if rounded else unit * size
        down, across = canvas // shape if rounded else (stride, stride)
        x, y = jnp.meshgrid(jnp.arange(shape[1]) * across, jnp.arange(shape[0]) * down)
        levels.append((jnp.stack([x, y, x, y], axis=-1)[:, :, None] + cell).reshape(-1, 4))
    return jnp.concatenate(levels)
