"""The default for scene text on a GPU or TPU."""

from ml_collections import ConfigDict

from s4jax.config import preset


def get_config() -> ConfigDict:
    return preset("text_resnet50")
