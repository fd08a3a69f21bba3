"""Mixup of pseudo-labelled images (MixPL, Chen et al.), inside the train step."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from s4jax import runtime
from s4jax.structures.batch import PADDING, Targets, View

_MIXUP_STREAM = 2**21  # Distinct from the indices that `jax.random.split` folds in.


def apply_mixup(
    view: View, is_labelled: Bool[Array, " batch"], keys: PRNGKeyArray, probability: float
) -> tuple[View, Bool[Array, " batch"]]:
    """Averages pool images with the previous image of the global batch, and keeps both label sets.

    An object that the teacher missed is then rarely trained as clear background.

    Args:
        view: This device's images and targets.
        is_labelled: Labelled images are never changed.
        keys: One random key per image.
        probability: The probability that a pool image is mixed.

    Returns:
        The mixed view, and which of its images are mixed.
    """
    if not probability:
        return view, jnp.zeros_like(is_labelled)

    def mix_pair(first: View, second: View, is_mixed: Array) -> View:
        mean_image = ((first.images.astype(jnp.uint16) + second.images) // 2).astype(jnp.uint8)
        states = jnp.where(is_mixed, second.targets.states, PADDING)
        return View(
            jnp.where(is_mixed, mean_image, first.images),
            jnp.maximum(first.sizes, second.sizes * is_mixed),
            concatenate_targets(first.targets, second.targets._replace(states=states)),
        )

    keys = jax.vmap(jax.random.fold_in, (0, None))(keys, _MIXUP_STREAM)
    is_mixed = ~is_labelled & jax.vmap(jax.random.bernoulli, (0, None))(keys, probability)
    return jax.vmap(mix_pair)(view, runtime.shift_batch(view), is_mixed), is_mixed


def concatenate_targets(first: Targets, second: Targets) -> Targets:
    """Joins two label sets of one image. Padding rows move to the end, where matching stops."""
    joined = jax.tree.map(lambda *columns: jnp.concatenate(columns), first, second)
    order = jnp.argsort(joined.states == PADDING, stable=True)
    return jax.tree.map(lambda column: column[order], joined)
