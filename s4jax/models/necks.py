"""From a backbone's feature maps to a feature pyramid."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from s4jax.models.layers import Conv, LayerNorm, Linear
from s4jax.ops.pyramid import Pyramid


class FPN(nn.Module):
    channels: int

    @nn.compact
    def __call__(self, stages: list[Array]) -> Pyramid:
        """C2 to C5 -> P2 to P6."""
        merged = [Conv(self.channels, 1, name=f"lateral{i}")(x) for i, x in enumerate(stages)]
        for i in reversed(range(len(merged) - 1)):
            merged[i] += merged[i + 1].repeat(2, axis=1).repeat(2, axis=2)
        levels = [Conv(self.channels, 3, name=f"output{i}")(x) for i, x in enumerate(merged)]
        return Pyramid.of([*levels, levels[-1][:, ::2, ::2]])


class ScaleAdapter(nn.Module):
    """Resamples a plain ViT's stride-16 feature maps to the four strides that the FPN takes.

    Attributes:
        channels: The channel count at stride 4. Strides 8, 16 and 32 have 2, 4 and 4 times that.
    """

    channels: int

    @nn.compact
    def __call__(self, feature_maps: list[Array]) -> list[Array]:
        x = Linear(4 * self.channels, name="fuse")(jnp.concatenate(feature_maps, axis=-1))
        batch_size, height, width, _ = x.shape
        levels = [
            _shuffle_pixels(Linear(16 * self.channels, name="upsample4")(x), 4),
            _shuffle_pixels(Linear(8 * self.channels, name="upsample2")(x), 2),
            x,
            x.reshape(batch_size, height // 2, 2, width // 2, 2, -1).mean(axis=(2, 4)),
        ]
        return [LayerNorm(name=f"norm{index}")(level) for index, level in enumerate(levels)]


def _shuffle_pixels(x: Float[Array, "batch height width _"], factor: int) -> Array:
    batch_size, height, width, _ = x.shape
    blocks = x.reshape(batch_size, height, width, factor, -1).swapaxes(2, 3)
    return blocks.reshape(batch_size, height * factor, width * factor, -1)
