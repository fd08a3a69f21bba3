"""Mask R-CNN on ResNet-18 for scene text, trained on crops: about 17 minutes on 2 CPU cores.

docs/results.md has its command and its scores.
"""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._text import for_text


def get_config() -> ConfigDict:
    config = for_text(preset("objects_resnet18"))
    config.model.update(short_side=720, long_side=1280, anchor_sizes=(24, 48, 96, 192, 384))
    config.augment.update(canvas=(384, 512), scale=(0.8, 1.35), rotation=8, focus=0.9, mosaic=0.6)
    config.train.update(images=6400, validations=1)
    return config
