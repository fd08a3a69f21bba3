import dataclasses

import numpy as np
import pytest

from s4jax import config as configs
from s4jax import runtime
from s4jax.data.dataset import from_examples
from s4jax.errors import InputError
from s4jax.structures import Objects, State
from s4jax.training import inputs
from tests import toy


def labelled_with(objects):
    example = dataclasses.replace(toy.shapes("a", 1).read(0), objects=objects)
    return from_examples("mine", [example], ["thing"])


def test_validation_images_are_left_out_of_training_and_named(caplog):
    data = toy.shapes("a", 5)
    kept = inputs.without(data, data.subset(np.array([1, 3])))
    assert [example.source.file for example in kept] == ["a-0.jpg", "a-2.jpg", "a-4.jpg"]
    assert "a-1.jpg, a-3.jpg" in caplog.text


def test_the_model_fits_the_fullest_image_and_has_no_untrained_mask_head():
    data = labelled_with(Objects.of([[0, 0, 5, 5]] * 150))
    model = inputs.fit_to_data(configs.load("demo"), [data]).model
    assert (model.max_detections, model.masks) == (150, False)


def test_ignores_alone_are_nothing_to_train_on():
    with pytest.raises(InputError, match="mine has no labelled object"):
        inputs.require_objects(labelled_with(Objects.of([[0, 0, 5, 5]], states=State.IGNORE)))


def test_a_small_preset_uses_some_of_a_hosts_accelerators_and_a_large_one_needs_all(
    monkeypatch, caplog
):
    monkeypatch.setattr(runtime, "on_cpu", lambda: False)
    inputs.check_devices(configs.load("objects_small"))
    assert "only 2 of 8 devices" in caplog.text
    with pytest.raises(InputError, match="a multiple of the 8 device"):
        inputs.check_devices(configs.load("objects", {"train.batch_size": 4}))
