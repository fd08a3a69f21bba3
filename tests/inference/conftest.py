import pytest

from s4jax import config as configs
from s4jax import process
from s4jax.models import initial
from s4jax.models.detector import Detector
from s4jax.models.model import Card, Model


@pytest.fixture
def one_device(monkeypatch):
    """A batch and a lone image then share one compilation."""
    monkeypatch.setattr(process, "CPU_DEVICES", 1)


@pytest.fixture(scope="session")
def model(tiny):
    """Random weights. Its threshold keeps some of its detections."""
    config = configs.load("demo", tiny).model
    card = Card(config, ("a", "b", "c"), (5, 7, 90), "coco", threshold=0.25)
    return Model(card, initial.complete({}, Detector(config, 3), seed=0))
