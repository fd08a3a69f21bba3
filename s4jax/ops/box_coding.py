"""R-CNN's box regression: a box as a shift and a log scale of a reference box."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from s4jax.geometry.boxes import centres, sizes

_MAX_LOG_SCALE = math.log(1000 / 16)
_MIN_SIDE = 1e-6  # Padding has no size, and must still encode to finite numbers.


class BoxCoder(NamedTuple):
    shift_weight: float
    scale_weight: float

    def encode(
        self, boxes: Float[Array, "*n 4"], references: Float[Array, "*n 4"]
    ) -> Float[Array, "*n 4"]:
        unit = sizes(references).clip(_MIN_SIDE)
        shift = (centres(boxes) - centres(references)) / unit
        scale = jnp.log(sizes(boxes).clip(_MIN_SIDE) / unit)
        return jnp.concatenate([shift * self.shift_weight, scale * self.scale_weight], axis=-1)

    def decode(
        self, deltas: Float[Array, "*n 4"], references: Float[Array, "*#n 4"]
    ) -> Float[Array, "*n 4"]:
        unit = sizes(references)
        centre = centres(references) + deltas[..., :2] / self.shift_weight * unit
        half = jnp.exp((deltas[..., 2:] / self.scale_weight).clip(max=_MAX_LOG_SCALE)) * unit / 2
        return jnp.concatenate([centre - half, centre + half], axis=-1)


ANCHOR_CODER = BoxCoder(1.0, 1.0)
ROI_CODER = BoxCoder(10.0, 5.0)
