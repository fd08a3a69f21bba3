import dataclasses
import threading

import jax
import numpy as np
import pytest

from s4jax import config as configs
from s4jax.data import records, workers
from s4jax.data.batches import Batches
from s4jax.data.second_view import SecondView
from tests import toy


@pytest.mark.parametrize("can_be_copied", [True, False])
def test_workers_make_the_very_same_batches(tiny, tmp_path, caplog, can_be_copied):
    shapes = toy.shapes("a", 6)
    data = records.write(tmp_path, shapes, shapes.classes, shapes.category_ids)
    if not can_be_copied:
        data = dataclasses.replace(data, read=lambda row, _=threading.Lock(): shapes.read(row))  # noqa: B008
    changes = {"augment.mosaic": 0.5, "augment.distortion": 1, "augment.colour": 0.3}
    batches = Batches([data, data], configs.load("demo", tiny | changes), SecondView((90,), 0.5))
    made = list(workers.stream(batches, range(3), range(2, 6), lambda batch: batch, workers=1))
    whole = [jax.tree.map(lambda x: x[2:6], batches(step)) for step in range(3)]
    jax.tree.map(np.testing.assert_array_equal, made, whole)
    assert ("one process only" in caplog.text) != can_be_copied
