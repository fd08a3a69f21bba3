"""SOD: pre-training on the detections scored 0.7 or more, then fine-tuning."""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._s4od_paper import method


def get_config(base: str = "objects") -> ConfigDict:
    config = method(preset(base), "threshold")
    config.mining.positive_score = 0.7
    return config
