"""BD: a detector of many classes, given as `train --init`, fine-tuned to the labelled ones."""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._s4od_paper import method


def get_config(base: str = "objects") -> ConfigDict:
    config = method(preset(base), "threshold")
    config.train.learning_rate /= 10
    return config
