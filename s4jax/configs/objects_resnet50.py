"""Faster R-CNN R50-FPN for a few hundred to a few thousand labelled images. Never yet trained."""

from ml_collections import ConfigDict

from s4jax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.augment.update(scale=(0.5, 1.3), stretch=1.2, colour=0.3)
    config.train.update(
        images=96_000,
        optimizer="adamw",
        learning_rate=4e-4,
        backbone_rate=0.2,
        weight_decay=0.05,
        warmup=0.05,
        average=0.2,
    )
    config.mining.update(miner="calibrated", ignore_score=0.3)
    config.selector.update(
        zooms=(1, 0.75), mirror=True, positive_iou=0.5, prior=None, changed_images=0
    )
    config.student.blend = 0.5
    config.tracking.update(min_rank=0.4, max_covered=0.5, min_margin=0.0125)
    return config
