"""CSD: no pseudo-labels, only agreement with the mirror image on every RoI."""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._s4od_paper import method


def get_config(base: str = "objects") -> ConfigDict:
    return method(preset(base), "none", "csd")
