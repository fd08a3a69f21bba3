"""CSD-Selective: agreement with the mirror image on the selective net's positives alone."""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._s4od_paper import method


def get_config(base: str = "objects") -> ConfigDict:
    return method(preset(base), "selective", "csd_selective")
