"""Faster R-CNN on DINOv2-S for a few hundred labelled images, on a CPU.

docs/results.md has its command, duration and scores.
"""

from ml_collections import ConfigDict

from s4jax.config import preset


def get_config() -> ConfigDict:
    config = preset("objects_resnet18")
    config.model.update(
        backbone="dinov2_small_reg", long_side=512, class_agnostic_boxes=True, box_voting_iou=0.6
    )
    config.augment.update(canvas=(352, 352), scale=(0.5, 1.2), distortion=0.5)
    config.train.update(
        images=None,
        epochs=16,
        image_range=(1200, 4800),
        frozen_stages=3,
        learning_rate=7e-4,
        backbone_rate=0.07,
        layer_decay=0.8,
        pseudo_share=0.75,
        validations=1,
        checkpoint_every=200,
    )
    config.selector.zooms = (1,)
    config.student.update(length=1, epochs=4)
    return config
