"""S⁴OD: S²OD, with the self-supervised loss of Eq. 5 in its pre-training."""

from ml_collections import ConfigDict

from s4jax.config import preset
from s4jax.configs._s4od_paper import method


def get_config(base: str = "objects") -> ConfigDict:
    return method(preset(base), "selective", "s4od")
