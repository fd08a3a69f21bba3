"""`text_resnet18` on the reference run's budget: 4,000 crops, and no mosaics."""

from ml_collections import ConfigDict

from s4jax.config import preset


def get_config() -> ConfigDict:
    config = preset("text_resnet18")
    config.augment.update(mosaic=0, min_visible=0.6)
    config.train.images = 4000
    return config
