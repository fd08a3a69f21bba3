"""Weights for Flax. This stands apart from `model`, so that opening a model imports no JAX."""

from typing import Any

from flax import traverse_util

from s4jax.models.model import Weights


def as_variables(weights: Weights) -> dict[str, Any]:
    """The form that `apply` and `bind` take."""
    return {"params": traverse_util.unflatten_dict(dict(weights), sep="/")}
