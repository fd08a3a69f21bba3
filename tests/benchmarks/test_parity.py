"""A Mask R-CNN learns a few real images, and then torchvision runs the same weights."""

import jax
import numpy as np
import pytest

pytest.importorskip("torchvision")

from benchmarks import parity, workload
from s4jax import config as configs
from s4jax import runtime
from s4jax.data.sources import open_data
from s4jax.models import initial
from s4jax.models.detector import Detector
from s4jax.models.model import Card, Model
from s4jax.training.step import initial_state, make_step
from s4jax.training.supervised import Supervised


@pytest.fixture(scope="module")
def trained(real_data):
    settings = {
        "model.width": 64,
        "model.torchvision_geometry": True,
        "model.short_side": 96,
        "model.long_side": 160,
        "augment.canvas": (96, 160),
        "augment.scale": (1, 1),
        "train.frozen_stages": 5,
        "train.steps": 150,
        "train.batch_size": 2,
        "train.learning_rate": 1e-2,
    }
    config, data = configs.load("demo", settings), open_data(real_data / "formats/coco-masks")
    detector, mesh = Detector(config.model, len(data.classes)), runtime.mesh(jax.devices()[:1])
    card = Card(config.model, data.classes, data.category_ids, "coco")
    weights = initial.complete({}, detector, seed=0)
    (batch,) = workload.Workload(config, Model(card, weights), data).batches(count=1, size=2)
    state = runtime.replicate(initial_state(weights, detector, config.train), mesh)
    step = make_step(detector, Supervised(config.loss), config.train, mesh)
    losses = []
    for _ in range(config.train.total_steps):
        state, metrics = step(state, runtime.split(batch, mesh))
        losses.append(float(metrics["loss"]))
    assert np.mean(losses[-10:]) < losses[0] / 4
    unfrozen = configs.load("demo", settings | {"train.frozen_stages": 2})
    return Model(card, jax.device_get(state.weights)), unfrozen, batch.view


def test_boxes_scores_and_masks_are_torchvisions(trained):
    gaps = parity.detections(*trained)
    assert gaps.pop("detections") >= 8
    assert gaps.pop("unpaired") == 0
    assert all(0 < gap < 1e-3 for gap in gaps.values()), gaps


def test_losses_and_gradients_are_torchvisions(trained):
    gaps = parity.losses(*trained)
    assert gaps.pop("gradient") < 5e-3
    assert len(gaps) == 5
    assert max(gaps.values()) < 1e-4, gaps
