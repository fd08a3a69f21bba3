"""Faster R-CNN on ResNet-18 for a few hundred labelled images: about 12 minutes on 2 CPU cores.

docs/results.md has its command and its scores.
"""

from ml_collections import ConfigDict

from s4jax.config import preset


def get_config() -> ConfigDict:
    config = preset("objects_resnet50")
    config.update(needs_accelerator=False, metric="voc07")
    config.student.length = 0.5
    config.model.update(
        backbone="resnet18",
        fpn_channels=64,
        box_head_width=256,
        mask_channels=64,
        short_side=384,
        long_side=640,
        candidates=300,
        proposals=300,
        detection_nms=0.45,
    )
    config.loss.update(rois=128, candidates=500, proposals=500)
    config.augment.update(canvas=(320, 448), scale=(0.48, 1.2), mosaic=0.3)
    config.train.update(
        images=6000,
        batch_size=2,
        reference_batch_size=2,
        learning_rate=6e-4,
        validations=3,
    )
    return config
