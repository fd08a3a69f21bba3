"""Winograd's 3x3 convolution: 36 multiplications for 4x4 pixels, where the direct form needs 144.

The matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from s4jax.ops.matmul import transposed_product


class _Transforms(NamedTuple):
    """Each is applied along both axes of a tile."""

    input: np.ndarray
    kernel: np.ndarray
    output: np.ndarray


_BY_TILE = {
    2: _Transforms(
        np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]),
        np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
        np.array([[1, 1, 1, 0], [0, 1, -1, -1]]),
    ),
    4: _Transforms(
        np.array(
            [
                [4, 0, -5, 0, 1, 0],
                [0, -4, -4, 1, 1, 0],
                [0, 4, -4, -1, 1, 0],
                [0, -2, -1, 2, 1, 0],
                [0, 2, -1, -2, 1, 0],
                [0, 4, 0, -5, 0, 1],
            ]
        ),
        np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
        np.array(
            [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
        ),
    ),
}


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(
    x: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "3 3 inputs outputs"],
    tile: int,
) -> Float[Array, "batch height width outputs"]:
    """Tiles of 2 save less than tiles of 4, but their kernel grows to 16 positions, not 36."""
    return _forward(x, kernel, tile)[0]


def _forward(x: Array, kernel: Array, tile: int) -> tuple[Array, tuple[Array, Array]]:
    to = _BY_TILE[tile]
    spectrum, kernel = _cut(x, to.input, tile), _transform_kernel(to.kernel, kernel)
    return _join(spectrum @ kernel, to.output, x.shape), (spectrum, kernel)


def _backward(tile: int, saved: tuple[Array, Array], upstream: Array) -> tuple[Array, Array]:
    to, (spectrum, kernel) = _BY_TILE[tile], saved
    # The gradient wants the kernel turned over. Turning each tile instead reuses its transform.
    turned = jnp.einsum("pto,pio->pti", _cut(upstream, to.input[:, ::-1], tile), kernel)
    for_kernel = transposed_product(spectrum, _cut(upstream, to.output.T, tile))
    return (
        _join(turned, to.output[::-1], upstream.shape),
        _transform_kernel(to.kernel.T, for_kernel).reshape(3, 3, *kernel.shape[1:]),
    )


convolve.defvjp(_forward, _backward)


def _mix(matrix: np.ndarray, parts: Sequence[Array]) -> Array:
    """`matrix @ stack(parts)`, as sums that XLA fuses into the copy which stacking needs anyway."""
    rows = (zip(row, parts, strict=True) for row in matrix.tolist())
    terms = ([share * part for share, part in row if share] for row in rows)
    return jnp.stack([functools.reduce(jnp.add, row) for row in terms])


def _cut(x: Array, matrix: np.ndarray, tile: int) -> Float[Array, "positions tiles channels"]:
    """Transforms each tile, with as many pixels around it as the matrix takes."""
    (_, height, width, channels), offsets = x.shape, range(matrix.shape[1])
    halo = (len(offsets) - tile) // 2
    x = jnp.pad(x, [(0, 0), (halo, halo + -height % tile), (halo, halo + -width % tile), (0, 0)])
    x = _mix(matrix, [x[:, :, j : j + width : tile] for j in offsets])
    x = _mix(matrix, [x[:, :, i : i + height : tile] for i in offsets])
    return x.reshape(len(matrix) ** 2, -1, channels)


def _join(tiles: Array, matrix: np.ndarray, shape: tuple[int, ...]) -> Array:
    """Transforms each tile back, and lays them out as a map of `shape`'s size."""
    (batch, height, width, _), (tile, side) = shape, matrix.shape
    rows, columns = -(-height // tile), -(-width // tile)
    y = _mix(matrix, jnp.unstack(tiles.reshape(side, side, batch, rows, columns, -1)))
    y = _mix(matrix, jnp.unstack(y, axis=1)).transpose(2, 3, 1, 4, 0, 5)
    return y.reshape(batch, tile * rows, tile * columns, -1)[:, :height, :width]


def _transform_kernel(matrix: np.ndarray, kernel: Array) -> Array:
    both_axes = np.kron(matrix, matrix).astype(np.float32)
    return jnp.tensordot(both_axes, jax.lax.collapse(kernel, 0, -2), axes=1)
