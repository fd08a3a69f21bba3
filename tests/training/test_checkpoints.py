import jax
import numpy as np

from s4jax import files
from s4jax.config import ModelConfig, TrainConfig
from s4jax.models.detector import Detector
from s4jax.training.checkpoints import Checkpoints
from s4jax.training.step import initial_state


def state(step):
    weights = {"backbone/conv1/kernel": np.ones((2, 2), "f4"), "w": np.full(3, step, "f4")}
    own = initial_state(
        weights, Detector(ModelConfig(), 1), TrainConfig(optimizer="adamw", average=0.1)
    )
    moments = jax.tree.map(lambda x: x + step, own.optimizer)
    return own._replace(step=np.int32(step), optimizer=moments)


def test_the_newest_whole_checkpoint_is_restored(anywhere, caplog):
    checkpoints = Checkpoints(anywhere)
    for step in (1, 2, 3):
        checkpoints.save(step, state(step))
    checkpoints.close()
    older, newer = files.names(anywhere)
    for damaged, expected in ((None, state(3)), (newer, state(2)), (older, None)):
        if damaged:
            files.publish(anywhere / damaged, (anywhere / damaged).read_bytes()[:200])
        restored = Checkpoints(anywhere).restore(state(0))
        jax.tree.map(np.testing.assert_array_equal, restored, expected)
    assert f"{newer} is damaged" in caplog.text
