"""The three heads: anchors to proposals, RoIs to classes and boxes, and RoIs to masks."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from s4jax.models.layers import FAN_IN_UNIFORM, HE_NORMAL, Conv, Predictor
from s4jax.ops.pyramid import Pyramid

BOX_BINS = 7
MASK_BINS = 14
MASK_SIDE = 2 * MASK_BINS


class RpnHead(nn.Module):
    """Gives anchors an objectness logit and four box deltas."""

    channels: int
    ratios: int

    def setup(self) -> None:
        self.conv = Conv(self.channels, 3, nn.initializers.normal(0.01))
        self.objectness = Predictor(self.ratios, 0.01)
        self.deltas = Predictor(4 * self.ratios, 0.01)

    def __call__(self, level: Array) -> tuple[Float[Array, "batch n"], Float[Array, "batch n 4"]]:
        """For every anchor of one level."""
        x = nn.relu(self.conv(level))
        return self.objectness(x).reshape(len(x), -1), self.deltas(x).reshape(len(x), -1, 4)

    def at(
        self, pyramid: Pyramid, anchors: Int[Array, "batch n"]
    ) -> tuple[Float[Array, "batch n"], Float[Array, "batch n 4"]]:
        """For the given anchors alone, so that the loss needs no dense backward pass."""
        cells, ratios = jnp.divmod(anchors, self.ratios)
        x = nn.relu(self.conv(pyramid.patches(cells), is_patch=True))
        deltas = self.deltas(x).reshape(*anchors.shape, -1, 4)
        return choose(self.objectness(x)[..., None], ratios)[..., 0], choose(deltas, ratios)


class BoxHead(nn.Module):
    """Gives RoIs class logits, background's first, and box deltas for each class."""

    width: int
    classes: int
    class_agnostic: bool = False
    """Whether all classes share one set of box deltas."""

    @nn.compact
    def __call__(
        self, pooled: Float[Array, "*n 7 7 channels"]
    ) -> tuple[Float[Array, "*n classes+1"], Float[Array, "*n classes 4"]]:
        x = pooled.reshape(*pooled.shape[:-3], -1)
        for name in ("fc1", "fc2"):
            x = nn.relu(
                nn.Dense(self.width, dtype=x.dtype, kernel_init=FAN_IN_UNIFORM, name=name)(x)
            )
        regressor_count = 1 if self.class_agnostic else self.classes
        deltas = Predictor(4 * regressor_count, 0.001, name="deltas")(x)
        logits = Predictor(self.classes + 1, 0.01, name="logits")(x)
        deltas = deltas.reshape(*x.shape[:-1], -1, 4)
        return logits, jnp.broadcast_to(deltas, (*x.shape[:-1], self.classes, 4))


class MaskHead(nn.Module):
    """Gives RoIs mask logits, each for its own class alone."""

    channels: int
    layers: int
    classes: int

    @nn.compact
    def __call__(
        self, pooled: Float[Array, "n 14 14 _"], classes: Int[Array, " n"]
    ) -> Float[Array, "n 28 28"]:
        x = pooled
        for i in range(self.layers):
            x = nn.relu(Conv(self.channels, 3, HE_NORMAL, name=f"conv{i}")(x))
        x = nn.relu(_Upsample(self.channels, name="upsample")(x))
        logits = _ClassLogit(self.classes, name="logits")(x, classes)
        # The four new pixels move to their places only now, with one channel left to move.
        return logits.swapaxes(2, 3).reshape(-1, MASK_SIDE, MASK_SIDE)


class _Upsample(nn.Module):
    """A 2x2 transposed convolution of stride 2: a matmul that makes four pixels from each."""

    features: int

    @nn.compact
    def __call__(self, x: Float[Array, "n y x _"]) -> Float[Array, "n y x 2 2 features"]:
        init = nn.initializers.he_normal(in_axis=0, out_axis=-1, batch_axis=(1, 2))
        kernel = self.param("kernel", init, (x.shape[-1], 2, 2, self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return jnp.tensordot(x, kernel.astype(x.dtype), axes=1) + bias.astype(x.dtype)


class _ClassLogit(nn.Module):
    """A 1x1 convolution that computes, for each RoI, only its own class's output."""

    classes: int

    @nn.compact
    def __call__(self, x: Float[Array, "n y x 2 2 _"], classes: Int[Array, " n"]) -> Array:
        kernel = self.param("kernel", nn.initializers.normal(0.01), (x.shape[-1], self.classes))
        bias = self.param("bias", nn.initializers.zeros, (self.classes,))
        own = jnp.take(kernel, classes, axis=1).astype(x.dtype)
        logits = jnp.einsum("n...c,cn->n...", x, own, preferred_element_type=jnp.float32)
        return logits + jnp.take(bias, classes).reshape(-1, 1, 1, 1, 1)


def choose(options: Float[Array, "*n options k"], which: Int[Array, "*n"]) -> Float[Array, "*n k"]:
    return (options * jax.nn.one_hot(which, options.shape[-2])[..., None]).sum(axis=-2)
