"""S²OD: pre-training on the selective net's positives and safe zone, then fine-tuning."""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._s4od_paper import method


def get_config(base: str = "objects") -> ConfigDict:
    return method(preset(base), "selective")
