"""Faster R-CNN on DINOv2-B: the recipe of `objects_small`, scaled up for one GPU."""

from ml_collections import ConfigDict

from s4jax.config import preset


def get_config() -> ConfigDict:
    config = preset("objects_small")
    config.update(needs_accelerator=True, metric="coco")
    config.model.update(
        backbone="dinov2_base_reg",
        fpn_channels=128,
        box_head_width=512,
        mask_channels=128,
        short_side=512,
        long_side=672,
    )
    config.loss.update(rois=256)
    config.augment.update(canvas=(512, 512), scale=(0.4, 1.3))
    config.train.update(
        epochs=40,
        image_range=(12_000, 400_000),
        batch_size=16,
        reference_batch_size=8,
        frozen_stages=2,
        drop_path=0.1,
        validations=3,
        checkpoint_every=500,
    )
    config.student.update(length=2, epochs=8)
    return config
