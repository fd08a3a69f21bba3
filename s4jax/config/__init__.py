"""Settings: `fields` defines them, and `loading` reads presets, files and overrides."""

from s4jax.config.fields import (
    AugmentConfig,
    Config,
    ConsistencyConfig,
    GenerationConfig,
    LossConfig,
    MiningConfig,
    ModelConfig,
    OnlineConfig,
    SelectorConfig,
    StudentConfig,
    TrackingConfig,
    TrainConfig,
)
from s4jax.config.loading import defaults, load, preset, presets

__all__ = [
    "AugmentConfig",
    "Config",
    "ConsistencyConfig",
    "GenerationConfig",
    "LossConfig",
    "MiningConfig",
    "ModelConfig",
    "OnlineConfig",
    "SelectorConfig",
    "StudentConfig",
    "TrackingConfig",
    "TrainConfig",
    "defaults",
    "load",
    "preset",
    "presets",
]
