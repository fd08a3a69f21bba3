"""Convolution and pooling with PyTorch's padding, in the fastest form for each platform."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from s4jax.ops import winograd
from s4jax.ops.matmul import project

_WINOGRAD_PIXELS = 128  # On fewer, transforming the kernel costs more than it saves.


@functools.partial(jax.jit, static_argnames="stride")  # Layers of one shape are traced once.
def convolve(
    x: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "size size inputs outputs"],
    stride: int = 1,
) -> Float[Array, "batch _ _ outputs"]:
    """Pads by half the kernel on every side, which at stride 2 is not XLA's `SAME`."""
    return jax.lax.platform_dependent(
        x,
        kernel,
        cpu=functools.partial(for_cpu, stride=stride),
        default=functools.partial(direct, stride=stride),
    )


def max_pool(x: Float[Array, "batch height width channels"]) -> Float[Array, "batch _ _ channels"]:
    """ResNet's 3x3 pool of stride 2, for inputs that are not negative."""
    return functools.reduce(jnp.maximum, _taps(x, size=3, stride=2))


def direct(x: Array, kernel: Array, stride: int) -> Array:
    if len(kernel) == 1:
        return x[:, ::stride, ::stride] @ kernel[0, 0]
    padding = [(len(kernel) // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


def for_cpu(x: Array, kernel: Array, stride: int) -> Array:
    """As matmuls, since XLA's own kernel gradient runs at a third of a CPU's matmul rate."""
    if len(kernel) > 3 or x.dtype != jnp.float32:  # Winograd's transforms need the precision.
        return direct(x, kernel, stride)
    pixels, channels = x.size // x.shape[-1], x.shape[-1]
    if len(kernel) == 3 and stride == 1 and pixels >= _WINOGRAD_PIXELS:
        return winograd.convolve(x, kernel, 4 if pixels > channels else 2)
    windows = jnp.concatenate(_taps(x, len(kernel), stride), axis=-1)
    return project(windows, jax.lax.collapse(kernel, 0, 3))


def _taps(x: Array, size: int, stride: int) -> list[Array]:
    """For each position in a window, what the windows see there."""
    _, height, width, _ = x.shape
    x = jnp.pad(x, np.array([0, 1, 1, 0])[:, None] * (size // 2, size // 2))
    return [
        x[:, i : i + height : stride, j : j + width : stride]
        for i, j in itertools.product(range(size), repeat=2)
    ]
