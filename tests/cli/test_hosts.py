"""Jobs of several hosts, as real processes on the loopback interface.

Each process compiles for itself, so the larger trials run only with S4JAX_TEST_HOSTS=1.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from etils import epath

from benchmarks import kills
from s4jax.cli.main import run
from s4jax.data import records
from s4jax.models.model import load
from s4jax.training import curves
from tests import toy

STEPS = 60

larger = pytest.mark.skipif(not os.environ.get("S4JAX_TEST_HOSTS"), reason="set S4JAX_TEST_HOSTS=1")


class Job:
    def __init__(self, folder, count, *arguments, for_last=()):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            address = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
        self.hosts, self._logs = [], [folder / f"{address[-5:]}-{i}.log" for i in range(count)]
        for host, log in enumerate(self._logs):
            own = [address, f"--host={host}/{count}"] * (count > 1)
            own += list(for_last) * (host == count - 1)
            with log.open("w") as errors:
                command = [sys.executable, "-m", "s4jax", *map(str, arguments), *own]
                pipes = {"stdout": subprocess.PIPE, "stderr": errors, "text": True}
                self.hosts.append(subprocess.Popen(command, **pipes))

    def until(self, has_happened):
        while not has_happened():
            assert all(host.poll() is None for host in self.hosts), self.logs
            time.sleep(0.02)
        return self

    def ends_with(self, *statuses):
        """The leader's output."""
        outputs = [host.communicate(timeout=400)[0] for host in self.hosts]
        for host, wanted in zip(self.hosts, np.resize(statuses, len(self.hosts)), strict=True):
            assert host.returncode == wanted, "\n".join(self.logs)
        return outputs[0]

    @property
    def logs(self):
        return [log.read_text() for log in self._logs]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, shapes = tmp_path_factory.mktemp("hosts"), toy.shapes("val", 101)
    records.write(folder / "val", shapes, shapes.classes, shapes.category_ids)
    return folder


@pytest.fixture(autouse=True)
def environment(folder, monkeypatch):
    """For processes that spend far longer compiling than computing."""
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "1")
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", f"{folder}/xla")
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


@pytest.fixture
def start(folder):
    jobs = []
    yield lambda *arguments, **more: jobs.append(Job(folder, *arguments, **more)) or jobs[-1]
    for host in (host for job in jobs for host in job.hosts):
        host.kill()


@pytest.fixture(scope="module")
def settings(tiny):
    own = {"train.steps": STEPS, "train.checkpoint_every": 1, "train.frozen_stages": 5}
    own |= {"train.optimizer": "sgd", "train.learning_rate": 0.004, "train.warmup": 0}
    own |= {"model.masks": False, "metric": "coco", "mining.positive_score": 0.05}
    own["model.detection_nms"] = 0  # Few detections, so no host compiles higher limits.
    return ["--config=demo", *(f"--config.{key}={x}" for key, x in (tiny | own).items())]


@pytest.fixture(scope="module")
def train(settings, data, folder):
    return ["train", *settings, f"--labelled={data}/labelled", f"--val={folder}/val"]


@pytest.fixture(scope="module")
def alone(train, folder):
    assert run([*train, f"--workdir={folder}/alone"]) == 0
    return folder / "alone"


def has_saved(workdir):
    return lambda: any(workdir.glob("checkpoints/step-*"))


def assert_same_losses(workdir, alone):
    """Rounding differs with the number of hosts, and in time moves a sample or two."""
    ours, theirs = (np.array(curves.read(epath.Path(x))["train/loss"]) for x in (workdir, alone))
    assert ours[:, 0].tolist() == list(range(1, STEPS + 1))
    np.testing.assert_allclose(ours[:3, 1], theirs[:3, 1], rtol=1e-5)
    assert np.quantile(np.abs(ours[:, 1] - theirs[:, 1]), 0.9) < 0.1 * np.diff(theirs[:, 1]).std()


@pytest.mark.parametrize(
    "counts", [(2, 1), pytest.param((2, 4), marks=larger), pytest.param((4, 2), marks=larger)]
)
def test_sigterm_to_one_host_loses_no_step_and_any_number_goes_on(
    start, s4jax, train, alone, tmp_path, counts
):
    command = *train, f"--workdir={tmp_path}"
    job = start(counts[0], *command).until(has_saved(tmp_path))
    job.hosts[-1].send_signal(signal.SIGTERM)
    job.ends_with(75)
    done = curves.read(epath.Path(tmp_path))["train/loss"][-1][0]
    assert 3 < done < STEPS
    assert all(f"Stopped at step {done} of" in log for log in job.logs)
    assert any(tmp_path.glob(f"checkpoints/step-{done:08d}-*"))

    s4jax(*command) if counts[1] == 1 else start(counts[1], *command).ends_with(0)
    assert_same_losses(tmp_path, alone)


@pytest.mark.parametrize("count", [2, pytest.param(4, marks=larger)])
def test_hosts_score_each_of_101_images_once(start, s4jax, alone, folder, count):
    command = "evaluate", f"--model={alone}/model", f"--data={folder}/val", "--json"
    scores = json.loads(start(count, *command).ends_with(0))
    assert scores == json.loads(s4jax(*command))
    assert scores["ap"] == load(alone / "model").card.headline > 0


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.train.seed=1", "config.train.seed is 0 on host 0 and 1 there"),
        pytest.param("--labelled={data}/pool", "labelled is", marks=larger),
        pytest.param("--workdir={own}/elsewhere", "Hosts must share it", marks=larger),
        pytest.param("--config.train.batch_size=7", "multiple of the 2", marks=larger),
    ],
)
def test_hosts_that_cannot_work_together_say_so_first(start, train, data, tmp_path, flag, message):
    odd = [flag.format(data=data, own=tmp_path)]
    job = start(2, *train, f"--workdir={tmp_path}", for_last=odd)
    job.ends_with(2)
    assert all(message in log for log in job.logs)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


@larger
@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_host_makes_the_other_exit_to_be_retried(start, train, alone, tmp_path, victim):
    command = *train, f"--workdir={tmp_path}"
    job = start(2, *command).until(has_saved(tmp_path))
    job.hosts[victim].kill()
    assert job.hosts[1 - victim].wait(timeout=90) not in (0, 2, 70), job.logs
    start(2, *command).ends_with(0)
    assert_same_losses(tmp_path, alone)


@larger
def test_a_second_job_is_turned_away_from_a_live_workdir(start, train, alone, tmp_path):
    command = *train, f"--workdir={tmp_path}"
    first = start(1, *command).until(has_saved(tmp_path))
    first.hosts[0].send_signal(signal.SIGSTOP)
    second = start(1, *command)
    second.ends_with(75)
    assert "is in use by process" in second.logs[0]
    first.hosts[0].send_signal(signal.SIGCONT)
    first.ends_with(0)
    assert_same_losses(tmp_path, alone)


@larger
def test_a_flipped_bit_on_one_host_is_named_and_fatal(start, train, data, tmp_path):
    (shard,) = shutil.copytree(data / "labelled", tmp_path / "data").glob("*.tfrecord-*")
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    job = start(2, *train, f"--labelled={shard.parent}", f"--workdir={tmp_path}/run")
    statuses = [host.wait(timeout=400) for host in job.hosts]
    assert 2 in statuses, job.logs
    assert 70 not in statuses, job.logs
    assert f"{shard}, record at byte" in job.logs[statuses.index(2)]


def test_a_run_that_is_killed_again_and_again_ends_the_same(settings, data, tmp_path):
    inputs = f"--labelled={data}/labelled", f"--val={data}/val", f"--pool={data}/pool"
    command = "selftrain", *settings, "--config.train.steps=8", *inputs
    files = kills.write(command, tmp_path / "undisturbed")
    assert len(kills.disturb(command, tmp_path / "killed", files, moments=2, seed=0)) == 2
    wanted = kills.results(tmp_path / "undisturbed")
    assert kills.results(tmp_path / "killed") == wanted
    assert "round-1/student/model/model.json" in wanted


@larger
def test_two_hosts_self_train_and_share_the_mining(start, settings, alone, data, tmp_path):
    pool = toy.shapes("pool", 1100)
    records.write(tmp_path / "pool", pool, pool.classes, pool.category_ids)
    recipe = "mining.miner=calibrated", "mining.chances=0,0", "student.blend=0.5"
    inputs = f"--labelled={data}/labelled", f"--val={data}/val", f"--pool={tmp_path}/pool"
    command = "selftrain", *settings, *(f"--config.{each}" for each in recipe), *inputs
    job = start(2, *command, f"--workdir={tmp_path}/run")
    assert "round-1/student" in job.ends_with(0)
    mined = records.read(tmp_path / "run/round-1/pseudo")
    assert [each.source for each in mined] == [each.source for each in pool]
    assert "76/550" in job.logs[1]
