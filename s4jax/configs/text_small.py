"""Mask R-CNN on ResNet-18 for scene text, trained on crops: 25 minutes on 2 CPU cores.

docs/results.md has its command and its scores.
"""

from ml_collections import ConfigDict

from s4jax.config import preset


def get_config() -> ConfigDict:
    config = preset("objects_small")
    config.metric = "icdar15"
    config.model.update(
        masks=True,
        short_side=720,
        long_side=1280,
        anchor_sizes=(24, 48, 96, 192, 384),
        anchor_ratios=(0.2, 0.5, 1, 2, 5),
        detection_nms=0.25,
    )
    config.augment.update(
        canvas=(384, 512),
        scale=(0.8, 1.35),
        rotation=8,
        flip=0,
        focus=0.9,
        min_visible=0.8,
        mosaic=0.6,
    )
    config.train.update(images=6400, backbone_rate=0.35, average=0.1, validations=1)
    return config
