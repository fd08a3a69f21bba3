import json

import numpy as np
import pytest

from s4jax.config import ModelConfig
from s4jax.errors import InputError
from s4jax.models.model import Card, Model, load


def model(value):
    card = Card(ModelConfig(anchor_ratios=(0.2, 5.0)), ("café", "<b>"), (7, 90), "voc07", 0.25)
    return Model(card, {"a/kernel": np.arange(6, dtype=np.float32).reshape(2, 3).T + value})


def test_a_saved_model_comes_back_whole_and_replaces_the_one_before(tmp_path):
    model(0).save(tmp_path)
    model(1).save(tmp_path)
    loaded = load(tmp_path)
    assert loaded.card == model(1).card
    assert loaded.fingerprint == model(1).fingerprint != model(0).fingerprint
    np.testing.assert_array_equal(loaded.weights["a/kernel"], model(1).weights["a/kernel"])
    assert len(list(tmp_path.iterdir())) == 2


def test_a_missing_damaged_or_newer_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="RUN/model"):
        load(tmp_path)
    model(0).save(tmp_path)
    (weights,) = tmp_path.glob("*.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)
    for description, message in [({"format_version": 99}, "newer"), ([], "does not describe")]:
        (tmp_path / "model.json").write_text(json.dumps(description))
        with pytest.raises(InputError, match=message):
            load(tmp_path)
