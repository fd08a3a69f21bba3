"""The Slurm launchers on a real Slurm. Needs root, slurm-wlm, munge and S4JAX_TEST_SLURM=1."""

import json
import os
import pathlib

import pytest

from s4jax.data import records
from s4jax.data.pools import PART_IMAGES
from s4jax.models.model import load
from tests import toy
from tests.launch.cluster import Cluster
from tests.launch.waiting import until

pytestmark = pytest.mark.skipif(
    os.environ.get("S4JAX_TEST_SLURM") != "1", reason="starts a Slurm: set S4JAX_TEST_SLURM=1"
)

STEPS = 100


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("slurm")) as started:
        started.wait_until_ready()
        yield started


@pytest.fixture
def acted(stand_in):
    return ["--hosts=2", f"--python={stand_in.python}", "--"]


def test_the_daemons_listen_on_loopback_only(cluster):
    sockets = cluster.run("ss", "--no-header", "-ltn").splitlines()
    assert {line.split()[3] for line in sockets} == {f"127.0.0.1:{p}" for p in (6817, 6821, 6822)}


def test_a_fatal_host_wins_and_is_not_requeued(cluster, stand_in, acted, awkward):
    stand_in.plan([75], ["sleep 2; exit 2"])
    assert cluster.outcome(cluster.launch(*acted, "train", *awkward)) == ("FAILED", 2, 0)
    for index in range(2):
        (call,) = stand_in.calls(index)
        assert call[5:] == [f"--host={index}/2", *awkward]


def test_only_the_mining_task_that_failed_is_requeued(cluster, stand_in, acted):
    stand_in.plan(["wait"], [137, 137, 0])
    job = cluster.launch("--retries=1", *acted, "mine")
    until(lambda: len(stand_in.calls(1)) == 2)
    cluster.run("scancel", f"{job}_0")
    assert cluster.outcome(f"{job}_1") == ("FAILED", 137, 1)
    state, _, restarts = cluster.outcome(f"{job}_0")
    assert (state, restarts, len(stand_in.calls(0))) == ("CANCELLED", 0, 1)


def test_the_time_limit_brings_sigterm_and_a_requeue(cluster, stand_in, acted):
    stand_in.plan(["wait", "wait", 0], ["wait", "wait", 0])
    job = cluster.launch("--sbatch=--time=5", *acted, "train")
    assert cluster.outcome(job) == ("COMPLETED", 0, 2)
    assert pathlib.Path(f"s4jax-{job}.log").read_text().count("saved") == 4


def test_an_array_mines_a_pool(cluster):
    pool = toy.shapes("pool", PART_IMAGES + 6)
    records.write("pool", pool, pool.classes, (1, 2, 3))
    box = {"category_id": 1, "score": 0.99, "bbox": [10, 20, 30, 40]}
    found = [box | {"file_name": example.source.file} for example in pool]
    pathlib.Path("found.json").write_text(json.dumps(found))
    mine = ["mine", "--config=objects_small", "--pool=pool", "--detections=found.json"]
    job = cluster.launch("--hosts=2", "--", *mine, "--classes=disc", "--out=mined")
    assert cluster.outcome(f"{job}_0") == cluster.outcome(f"{job}_1") == ("COMPLETED", 0, 0)
    mined = [example.objects.boxes.tolist() for example in records.read("mined")]
    assert mined == [[[10, 20, 40, 60]]] * len(pool)


@pytest.fixture
def train(tiny):
    labelled = toy.shapes("labelled", 16)
    records.write("labelled", labelled, labelled.classes, (1, 2, 3))
    fields = tiny | {"train.batch_size": 2, "train.steps": STEPS, "train.checkpoint_every": 5}
    overrides = (f"--config.{field}={value}" for field, value in fields.items())
    command = ["train", "--config=demo", "--labelled=labelled", "--workdir=run", *overrides]
    return ["--hosts=2", "--env=JAX_NUM_CPU_DEVICES=1", "--", *command]


def test_two_nodes_train_through_a_sigterm(cluster, train):
    job = cluster.launch("--retries=1", *train)
    log = pathlib.Path(f"s4jax-{job}.log")
    until(lambda: any(pathlib.Path("run/checkpoints").glob("step-*")), seconds=600)
    cluster.run("scancel", "--signal=TERM", job)
    assert cluster.outcome(job) == ("COMPLETED", 0, 1)
    assert log.read_text().count("Stopped at step") == 2
    assert "launch: status 75; retry 1 of 1." in log.read_text()
    assert load("run/model").card.step == STEPS


def test_bad_input_is_not_requeued(cluster, train):
    job = cluster.launch(*train, "--val=absent")
    assert cluster.outcome(job) == ("FAILED", 2, 0)
    assert "absent" in pathlib.Path(f"s4jax-{job}.log").read_text()
