"""The S4OD paper's Table 2, for COCO-backpack and a pool of retrieved images. Never yet trained."""

from ml_collections import ConfigDict

from s4jax.configs._s4od_paper import on_coco


def get_config() -> ConfigDict:
    return on_coco(labelled=5528, pool=70_438)
