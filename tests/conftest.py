"""Keeps the suite off every cloud host, and finds the real data if it is there."""

import os
import pathlib

os.environ.update(
    NO_GCE_CHECK="true",
    TPU_SKIP_MDS_QUERY="1",
    JAX_PLATFORMS="cpu",
    JAX_NUM_CPU_DEVICES="8",
    EPATH_USE_TF="0",
    TF_CPP_MIN_LOG_LEVEL="2",
)

import pytest
from etils import epath
from hypothesis import settings

from tests import bucket as in_memory  # From here on, no gs:// path leaves the process.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/development.md describes."""
    beside_checkout = pathlib.Path(__file__).parents[2] / "shared" / "data"
    folder = pathlib.Path(os.environ.get("S4JAX_TEST_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("needs the real data sets: set S4JAX_TEST_DATA")
    return folder


@pytest.fixture
def bucket():
    yield epath.Path("gs://in-memory")
    in_memory.OBJECTS.clear()


@pytest.fixture(params=["disk", "bucket"])
def anywhere(request, tmp_path, bucket):
    """A folder of each kind."""
    return epath.Path(tmp_path) if request.param == "disk" else bucket / "folder"


@pytest.fixture(scope="session", autouse=True)
def caches(tmp_path_factory):
    """Tests that build the same program share its compilation. Nothing outlives the run."""
    import jax

    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("xla")))


@pytest.fixture(scope="session")
def tiny():
    """Overrides that shrink the demo's Mask R-CNN until it compiles and trains in seconds."""
    return {
        "model.width": 4,
        "model.fpn_channels": 8,
        "model.box_head_width": 16,
        "model.mask_channels": 4,
        "model.mask_layers": 1,
        "model.short_side": 64,
        "model.long_side": 64,
        "augment.canvas": (64, 64),
        "train.batch_size": 8,
        "train.steps": 6,
    }
