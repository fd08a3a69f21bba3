"""Mask R-CNN R50-FPN for scene text: `text_resnet18`'s recipe at full size. Never yet trained."""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._text import for_text


def get_config() -> ConfigDict:
    config = for_text(preset("objects_resnet50"))
    config.model.update(short_side=900, long_side=1600)
    config.augment.update(canvas=(640, 832), scale=(0.6, 1.4), rotation=10, focus=0.8, mosaic=0.5)
    return config
