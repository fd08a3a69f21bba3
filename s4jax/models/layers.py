"""Layers that keep float32 parameters and compute in their input's type."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from s4jax.ops.convolution import convolve
from s4jax.ops.depthwise import convolve_depthwise
from s4jax.ops.matmul import apply_linear

HE_NORMAL = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
FAN_IN_UNIFORM = nn.initializers.variance_scaling(1.0, "fan_in", "uniform")


class Conv(nn.Module):
    features: int
    size: int
    kernel_init: nn.initializers.Initializer = FAN_IN_UNIFORM

    @nn.compact
    def __call__(self, x: Array, is_patch: bool = False) -> Array:
        """With `is_patch`, `x` is [..., size, size, channels] and gives one output each."""
        shape = self.size, self.size, x.shape[-1], self.features
        kernel = self.param("kernel", self.kernel_init, shape).astype(x.dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype)
        return (jnp.tensordot(x, kernel, axes=3) if is_patch else convolve(x, kernel)) + bias


class NormalisedConv(nn.Module):
    """A convolution and the frozen BatchNorm after it, which is only a scale and a shift."""

    features: int
    size: int
    stride: int = 1
    initial_scale: float = 1.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", HE_NORMAL, (self.size, self.size, x.shape[-1], self.features))
        scale = self.param("scale", nn.initializers.constant(self.initial_scale), (self.features,))
        shift = self.param("shift", nn.initializers.zeros, (self.features,))
        # The scale folds into the kernel, unless that is the larger array, as in small batches.
        if kernel.size < x.size:
            y = convolve(x, (kernel * scale).astype(x.dtype), self.stride)
        else:
            y = convolve(x, kernel.astype(x.dtype), self.stride) * scale.astype(x.dtype)
        return y + shift.astype(x.dtype)


class Predictor(nn.Module):
    """A head's last layer. Its output is float32, since bfloat16 is too coarse for geometry."""

    features: int
    deviation: float

    @nn.compact
    def __call__(self, x: Array) -> Array:
        init = nn.initializers.normal(self.deviation)
        kernel = self.param("kernel", init, (x.shape[-1], self.features)).astype(x.dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return jnp.matmul(x, kernel, preferred_element_type=jnp.float32) + bias


class Linear(nn.Module):
    features: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", FAN_IN_UNIFORM, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return apply_linear(x, kernel.astype(x.dtype)) + bias.astype(x.dtype)


class LayerNorm(nn.LayerNorm):
    """Computes its statistics in float32, and returns the input's dtype."""

    use_fast_variance: bool = False  # E[x²] - E[x]² loses digits on outlier activations.

    def __call__(self, x: Array, *, mask: Array | None = None) -> Array:
        return super().__call__(x, mask=mask).astype(x.dtype)


class Mlp(nn.Module):
    """The feed-forward branch of a transformer or ConvNeXt block."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        hidden = Linear(4 * x.shape[-1], name="fc1")(x)
        hidden *= 0.5 + 0.5 * jax.lax.erf(hidden * 0.5**0.5)  # GELU. Faster than JAX's erfc form.
        return Linear(x.shape[-1], name="fc2")(hidden)


class PatchEmbedding(nn.Module):
    """A convolution whose stride equals its kernel size, computed as one matrix product."""

    features: int
    size: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        (batch_size, height, width, channels), size = x.shape, self.size
        kernel = self.param("kernel", FAN_IN_UNIFORM, (size, size, channels, self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        patches = x.reshape(batch_size, height // size, size, width // size, -1).swapaxes(2, 3)
        matrix = kernel.reshape(-1, self.features).astype(x.dtype)
        return apply_linear(jax.lax.collapse(patches, 3), matrix) + bias.astype(x.dtype)


class DepthwiseConv(nn.Module):
    size: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", FAN_IN_UNIFORM, (self.size, self.size, 1, x.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (x.shape[-1],))
        return convolve_depthwise(x, kernel.astype(x.dtype)) + bias.astype(x.dtype)
