"""The S4OD paper's Table 5: VOC2007 labelled, and VOC2012 as the pool. Never yet trained."""

from ml_collections import ConfigDict

from s4jax.config import defaults
from s4jax.configs._s4od_paper import method


def get_config() -> ConfigDict:
    """The paper gives no schedule. This is half of Detectron2's for both years' labels."""
    config = defaults()
    config.update(metric="voc07", held_out=0.0)
    config.augment.scale = (0.6, 1.0)
    config.train.update(images=144_000, schedule="steps")
    config.student.length = 2.0
    return method(config, "selective", "s4od")
