"""`objects_resnet18` on the reference run's budget: 2,400 images, no mosaics, short side 320."""

from ml_collections import ConfigDict

from s4jax.config import preset


def get_config() -> ConfigDict:
    config = preset("objects_resnet18")
    config.model.update(short_side=320, long_side=544, detection_nms=0.5)
    config.augment.update(scale=(0.55, 1.4), mosaic=0)
    config.train.update(images=2400, validations=2)
    return config
