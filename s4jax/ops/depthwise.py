"""Depthwise convolution. XLA's CPU kernels for it are over ten times slower than shifted sums."""

import functools
import itertools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from s4jax.ops.convolution import direct


@jax.jit  # Layers of one shape are traced once.
def convolve_depthwise(
    x: Float[Array, "batch height width channels"], kernel: Float[Array, "size size 1 channels"]
) -> Float[Array, "batch height width channels"]:
    """Convolves each channel with its own kernel, at stride 1 with zero padding."""
    native = functools.partial(direct, stride=1)
    return jax.lax.platform_dependent(x, kernel, cpu=_sum_shifted, default=native)


@jax.custom_vjp
def _sum_shifted(x: Array, kernel: Array) -> Array:
    padded, (_, height, width, _) = _pad_input(x, len(kernel)), x.shape
    terms = (
        padded[:, row : row + height, column : column + width] * kernel[row, column, 0]
        for row, column in itertools.product(range(len(kernel)), repeat=2)
    )
    return jax.lax.optimization_barrier(functools.reduce(jnp.add, terms))


def _compute_gradients(residuals: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, kernel = residuals
    padded = _pad_input(x, len(kernel))

    def correlate(offset: Array) -> Array:
        shifted = jax.lax.dynamic_slice(padded, (0, *jnp.divmod(offset, len(kernel)), 0), x.shape)
        return (shifted * cotangent).sum(axis=(0, 1, 2))

    kernel_gradient = jax.lax.map(correlate, jnp.arange(len(kernel) ** 2)).reshape(kernel.shape)
    return _sum_shifted(cotangent, kernel[::-1, ::-1]), kernel_gradient


def _pad_input(x: Array, kernel_size: int) -> Array:
    """The barrier keeps XLA from recomputing the input for each shifted term."""
    border = (kernel_size // 2,) * 2
    return jax.lax.optimization_barrier(jnp.pad(x, ((0, 0), border, border, (0, 0))))


_sum_shifted.defvjp(lambda x, kernel: (_sum_shifted(x, kernel), (x, kernel)), _compute_gradients)
