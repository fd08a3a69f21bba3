"""The learning-rate schedule and the update rule."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, UInt32

from s4jax.config import TrainConfig
from s4jax.models.backbones.base import Backbone
from s4jax.models.model import Weights


class Plan(NamedTuple):
    """What differs between a run's stages. As arrays, so that they share one compiled step."""

    steps: Int[Array, ""]
    peak_rate: Float[Array, ""]
    seed: UInt32[Array, ""]

    @classmethod
    def of(cls, config: TrainConfig) -> "Plan":
        return cls(
            jnp.int32(config.total_steps), jnp.float32(config.peak_rate), jnp.uint32(config.seed)
        )


def learning_rate(config: TrainConfig, plan: Plan, step: Int[Array, ""]) -> Float[Array, ""]:
    if config.schedule == "cosine":
        decay = optax.cosine_decay_schedule(1.0, decay_steps=1)(step / plan.steps)
    else:
        decay = 0.1 ** (step >= jnp.round(jnp.asarray(config.drops) * plan.steps)).sum()
    warmth = jnp.minimum((step + 1) / jnp.maximum(config.warmup * plan.steps, 1), 1)
    return plan.peak_rate * decay * warmth


def get_rate_multiplier(path: str, backbone: Backbone, config: TrainConfig) -> float:
    """Returns the learning rate of the parameter at `path`, relative to the heads' rate."""
    if not path.startswith("backbone/"):
        return 1.0
    layer_index = backbone.get_layer_index(path.removeprefix("backbone/"))
    return config.backbone_rate * config.layer_decay ** (len(backbone.block_names) - layer_index)


def optimizer(config: TrainConfig, plan: Plan, backbone: Backbone) -> optax.GradientTransformation:
    def decayed(weights: Weights) -> dict[str, bool]:
        return {path: x.ndim > 1 for path, x in weights.items()}

    def scale_by_layer(updates: Weights, _: Weights | None) -> Weights:
        return {
            path: x * get_rate_multiplier(path, backbone, config) for path, x in updates.items()
        }

    schedule = functools.partial(learning_rate, config, plan)
    if config.optimizer == "adamw":
        rule = optax.adamw(schedule, weight_decay=config.weight_decay, mask=decayed)
    else:
        decay = optax.add_decayed_weights(config.weight_decay, mask=decayed)
        rule = optax.chain(decay, optax.sgd(schedule, momentum=0.9))
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm),
        rule,
        optax.stateless(scale_by_layer),
    )
