import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def random_boxes(rng):
    def make(*shape, extent=100.0, sides=(2, 60)):
        centres = rng.uniform(0, extent, (*shape, 2))
        halves = np.exp(rng.uniform(*np.log(sides), (*shape, 2))) / 2
        return np.concatenate([centres - halves, centres + halves], axis=-1).astype(np.float32)

    return make
