"""Mask R-CNN's losses, unreduced: one value an anchor or RoI."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int


def box_loss(
    deltas: Float[Array, "*n 4"], target: Float[Array, "*n 4"], beta: float
) -> Float[Array, "*n"]:
    """Smooth L1 (Fast R-CNN, Eq. 2 and 3): square below `beta`, linear above."""
    error = jnp.abs(deltas - target)
    if beta > 0:
        error = jnp.where(error < beta, error**2 / (2 * beta), error - beta / 2)
    return error.sum(axis=-1)


def class_loss(
    logits: Float[Array, "*n classes+1"], classes: Int[Array, "*n"], confidence: Float[Array, "*n"]
) -> Float[Array, "*n"]:
    """Cross-entropy against `confidence` on the class and the rest on background.

    With one class this is the text paper's Eq. 7.
    """
    log_probabilities = jax.nn.log_softmax(logits)
    of_class = (log_probabilities * jax.nn.one_hot(classes + 1, logits.shape[-1])).sum(axis=-1)
    return -confidence * of_class - (1 - confidence) * log_probabilities[..., 0]


def mask_loss(
    logits: Float[Array, "*n side side"], target: Float[Array, "*n side side"]
) -> Float[Array, "*n"]:
    return optax.sigmoid_binary_cross_entropy(logits, target).mean(axis=(-2, -1))
