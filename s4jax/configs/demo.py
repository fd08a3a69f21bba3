"""A tiny Mask R-CNN from random weights, for the generated signs of `s4jax demo`."""

from ml_collections import ConfigDict

from s4jax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.update(needs_accelerator=False, metric="icdar15")
    config.model.update(
        backbone="resnet18",
        width=16,
        fpn_channels=32,
        box_head_width=128,
        masks=True,
        mask_channels=16,
        mask_layers=2,
        anchor_sizes=(24, 48, 96, 192, 384),
        anchor_ratios=(0.25, 0.5),
        detection_nms=0.3,
        short_side=128,
        long_side=128,
        candidates=100,
        proposals=50,
        max_detections=20,
    )
    config.loss.update(anchors=64, rois=32, candidates=100, proposals=100)
    config.augment.update(canvas=(128, 128), scale=(0.8, 1.25), flip=0, min_visible=0.8)
    config.train.update(
        backbone="",
        frozen_stages=0,
        images=2400,
        batch_size=4,
        optimizer="adamw",
        learning_rate=3e-3,
        warmup=0.05,
        validations=1,
    )
    config.student.length = 0.5
    config.tracking.radius = 8
    return config
