"""What turns a recipe for objects into one for scene text, at any size."""

from ml_collections import ConfigDict

from s4jax.config import defaults


def for_text(config: ConfigDict) -> ConfigDict:
    config.metric = "icdar15"
    config.model.update(masks=True, anchor_ratios=(0.2, 0.5, 1, 2, 5), detection_nms=0.25)
    config.augment.update(flip=0, min_visible=0.8)
    config.selector.update(zooms=(1, 0.7, 1.4), mirror=False)
    config.train.update(backbone_rate=0.35, average=0.1)
    # Words seldom hide each other, and the weakly detected ones are what a new domain teaches.
    config.tracking = defaults().tracking
    return config
