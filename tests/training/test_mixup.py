import jax
import numpy as np
import pytest

from s4jax import config as configs
from s4jax import runtime
from s4jax.data.batches import Batches
from s4jax.structures.batch import PADDING
from s4jax.training.mixup import apply_mixup
from tests import toy


@pytest.mark.parametrize("device_count", [1, 4])
def test_pool_images_mix_with_the_previous_slot_on_any_mesh(tiny, device_count):
    config = configs.load("demo", tiny | {"train.pseudo_share": 0.75})
    batch = Batches([toy.shapes("a", 4), toy.shapes("b", 8)], config)(0)
    mesh = runtime.mesh(jax.devices()[:device_count])
    mix = runtime.compile_parallel(lambda _, args: apply_mixup(*args, 1.0), mesh, updates=False)
    keys = jax.random.split(jax.random.key(0), 8)
    mixed, is_mixed = jax.device_get(mix(None, (batch.view, batch.is_labelled, keys)))

    np.testing.assert_array_equal(is_mixed, ~batch.is_labelled)
    images, targets = batch.view.images.astype(int), batch.view.targets
    for slot, is_labelled in enumerate(batch.is_labelled):
        sources = [slot] if is_labelled else [slot, slot - 1]
        np.testing.assert_array_equal(mixed.images[slot], images[sources].mean(axis=0) // 1)
        expected_boxes = targets.boxes[sources][targets.states[sources] != PADDING]
        count = len(expected_boxes)
        np.testing.assert_array_equal(mixed.targets.boxes[slot, :count], expected_boxes)
        assert (mixed.targets.states[slot, count:] == PADDING).all()
