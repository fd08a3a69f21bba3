"""S4OD's selective net: is a detection right, wrong, or somewhere between?"""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from s4jax.config import SelectorConfig
from s4jax.geometry.boxes import Array as Rows
from s4jax.structures import State

DIRECT = "direct"
"""The layer that passes the towers by."""

_ROI_LENGTH = 4  # About that of the standardised measures.
_MAX_DEVIATIONS = 4  # A pool's images may be of sizes that the labelled ones never had.


class Evidence(NamedTuple):
    """What the net knows of each detection."""

    pooled: Rows
    """bfloat16 [n, features]."""
    measures: Rows
    """float32 [n, measures]."""
    plain: Rows
    """float32 [n, 3]: what the logits follow directly, the score's own logit first."""
    classes: Rows


class SelectiveNet(nn.Module):
    """Two towers of one layer, and logits by `State`: positive, ambiguous and negative.

    The layers only correct the score. With few labels their weights are held near 0, where a box's
    chance of being positive is its score.
    """

    config: SelectorConfig
    classes: int

    @nn.compact
    def __call__(self, evidence: Evidence) -> Float[Array, "n 3"]:
        pooled, measures, plain, classes = evidence
        one_hot = jax.nn.one_hot(classes, self.classes)
        # These two are the training data's, and are not learned.
        mean = self.param("mean", lambda _: measures.mean(axis=0))
        deviation = self.param("deviation", lambda _: measures.std(axis=0).clip(0.05))
        measures = jax.lax.stop_gradient((measures - mean) / deviation)
        measures = measures.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        towers = [_tower(self.config.box_width, "box", measures, one_hot)]
        if self.config.roi_width:
            pooled = pooled.astype(jnp.float32)
            pooled /= jnp.linalg.norm(pooled, axis=-1, keepdims=True).clip(1e-12)
            towers.append(_tower(self.config.roi_width, "roi", _ROI_LENGTH * pooled, one_hot))
        layer = functools.partial(nn.Dense, len(State), kernel_init=nn.initializers.zeros)
        by_score = (
            jnp.zeros((len(plain), len(State))).at[:, State.POSITIVE].set(plain[:, 0] + jnp.log(2))
        )
        return (
            by_score
            + layer(name=DIRECT)(plain)
            + layer(name="logits")(jnp.concatenate(towers, axis=-1))
        )


def _tower(width: int, name: str, *inputs: Array) -> Array:
    return nn.relu(nn.Dense(width, name=name)(jnp.concatenate(inputs, axis=-1)))
