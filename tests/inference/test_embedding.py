import jax
import numpy as np
import pytest

from benchmarks.generated import save_narrow_backbone
from s4jax.config import ModelConfig
from s4jax.errors import InputError
from s4jax.inference.embedding import Embedder
from s4jax.models import initial
from s4jax.models.backbones.factory import create_backbone
from s4jax.models.variables import as_variables

NARROW = ModelConfig(depth=18, width=4)


def test_any_number_of_pictures_give_their_pooled_c5_at_unit_length(tmp_path):
    path = tmp_path / "narrow.safetensors"
    save_narrow_backbone(path)
    pictures = np.random.default_rng(0).integers(256, size=(11, 64, 64, 3), dtype=np.uint8)
    params = as_variables(initial.load_backbone_weights(str(path), NARROW))["params"]
    normalised = (pictures / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    c5 = jax.jit(create_backbone(NARROW).apply)({"params": params["backbone"]}, normalised)[-1]
    pooled = np.mean(c5, axis=(1, 2))
    expected = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    embedder = Embedder(str(path), NARROW)
    assert embedder.channels == 32
    for count in (0, 1, 8, 11):
        np.testing.assert_allclose(
            embedder(pictures[:count]), expected[:count], atol=1e-5, strict=True
        )


def test_random_weights_are_refused():
    with pytest.raises(InputError, match="backbone is empty"):
        Embedder("", NARROW)
