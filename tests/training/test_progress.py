import subprocess
import sys

import numpy as np
import pytest
from etils import epath

from s4jax.config import TrainConfig
from s4jax.errors import InputError
from s4jax.training import curves
from s4jax.training.progress import Progress


def run(folder, start, norms):
    progress = Progress(epath.Path(folder), TrainConfig(), start, lambda step: f"{step}.jpg")
    for step, norm in enumerate(norms, start + 1):
        progress.record(step, {"loss": np.float32(step), "gradient_norm": np.float32(norm)})
        progress.flush()
        progress.save("train", step)


def test_one_bad_step_is_skipped_and_a_run_of_them_stops_training(tmp_path, caplog):
    run(tmp_path, 0, [np.nan, 1] * 21)
    assert "Step 3 is not finite, and was skipped: 3.jpg" in caplog.text
    with pytest.raises(InputError, match=r"steps 43 to 62 .* had 43\.jpg"):
        run(tmp_path, 42, [np.inf] * 20)


def test_a_resumed_stage_holds_each_step_once(anywhere):
    run(anywhere, 0, [1] * 5)
    run(anywhere, 2, [2] * 2)
    assert curves.read(anywhere)["train/gradient_norm"] == [(1, 1), (2, 1), (3, 2), (4, 2)]


def test_tensorflow_reads_the_curves(tmp_path):
    import tensorflow as tf

    run(tmp_path, 6, [1])
    (path,) = (tmp_path / curves.FOLDER).iterdir()
    version, _, loss = tf.compat.v1.train.summary_iterator(str(path))
    assert version.file_version == "brain.Event:2"
    (value,) = loss.summary.value
    assert (loss.step, value.tag, value.simple_value) == (7, "train/loss", 7)


def test_no_job_waits_for_pytorch_or_tensorflow_to_load():
    check = (
        "import sys, s4jax.selftrain.rounds, s4jax.selftrain.predict;"
        "assert not {'tensorflow', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)
