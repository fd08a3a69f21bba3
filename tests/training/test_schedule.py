import pytest

from s4jax import config as configs
from s4jax.training.schedule import get_student_length, resolve_length

BY_EPOCHS = {"train.images": None, "train.epochs": 10, "train.image_range": (400, 8000)}


@pytest.mark.parametrize(("image_count", "expected_steps"), [(5, 100), (100, 250), (9999, 2000)])
def test_the_length_follows_the_data_within_its_range(image_count, expected_steps):
    config = resolve_length(configs.load("demo", BY_EPOCHS), image_count)
    assert config.train.total_steps == expected_steps


@pytest.mark.parametrize("override", [{"train.images": 40}, {"train.steps": 10}])
def test_an_explicit_length_takes_precedence(override):
    assert resolve_length(configs.load("demo", BY_EPOCHS | override), 100).train.total_steps == 10


@pytest.mark.parametrize(("pool_size", "expected"), [(1, 0.25), (400, 2), (9999, 3)])
def test_the_student_length_follows_the_pool(pool_size, expected):
    overrides = {"train.images": 1000, "train.pseudo_share": 0.8}
    config = configs.load("demo", overrides | {"student.epochs": 4, "student.length": 3})
    assert get_student_length(config, pool_size) == pytest.approx(expected)
