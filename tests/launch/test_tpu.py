import json
import pathlib
import re
import subprocess
import sys

import pytest

from launch import shell, tpu_worker
from launch.main import run
from tests.launch.waiting import until

SLICE = ["--name=voc", "--zone=us-west4-a"]
RUN = ["tpu", *SLICE, "--type=v5litepod-8", "--spot", "--poll=0"]

# In place of pip and uv, this makes the stand-in for s4jax the environment's interpreter.
_INSTALLER = """#!/bin/bash
mkdir -p tools/bin venv/bin
ln -sf /bin/true tools/bin/uv
ln -sf "$STAND_IN/bin/s4jax-python" venv/bin/python
"""


@pytest.fixture(autouse=True)
def gcloud(stand_in):
    """Gives the commands that the stand-in has been given."""
    program = shell.join(
        [sys.executable, "-IS", str(pathlib.Path(__file__).with_name("gcloud.py"))]
    )
    stand_in.program("gcloud", f'#!/bin/bash\nexec {program} "$@"\n')
    stand_in.program("python3", _INSTALLER)
    return lambda: list(map(json.loads, pathlib.Path("gcloud.log").read_text().splitlines()))


def lifetime(commands):
    return [command[4] for command in commands if command[4] in ("create", "delete")]


def test_a_job_runs_as_the_dry_run_says(stand_in, gcloud, awkward, capfd):
    command = [f"--env=NOTE={awkward[2]}", "--", "selftrain", *awkward]
    assert run([*RUN, "--dry-run", *command]) == 0
    printed = capfd.readouterr().out
    assert not pathlib.Path("gcloud.log").exists()

    assert run([*RUN, *command]) == 0
    expected = [awkward[2], "-m", "s4jax", "selftrain", "--coordinator=auto", *awkward]
    assert stand_in.calls(0) == stand_in.calls(1) == [expected]
    assert lifetime(gcloud()) == ["create", "delete"]
    assert "host 1, attempt 1" in capfd.readouterr().out

    def lines(text):
        text = re.sub(r"\S+/s4jax-source", "", text)
        return {line for line in text.splitlines() if line.startswith("gcloud")}

    assert lines("\n".join(map(shell.join, gcloud()))) == lines(printed)


def test_a_preempted_slice_is_made_again(stand_in, gcloud):
    stand_in.plan(["wait", 0], ["wait", 0])
    pathlib.Path("events").write_text("offline SUSPENDING/SERVICE")
    assert run([*RUN, "--", "train"]) == 0
    assert lifetime(gcloud()) == ["create", "delete"] * 2
    assert len(stand_in.calls(0)) == 2


def test_a_slice_that_a_person_deleted_is_not(stand_in, gcloud, capsys):
    stand_in.plan(["wait"], ["wait"])
    pathlib.Path("events").write_text("SUSPENDING/USER")
    assert run([*RUN, "--", "train"]) == 2
    assert "Someone deleted" in capsys.readouterr().err
    assert lifetime(gcloud()) == ["create"]


def test_a_failed_job_restarts_on_its_slice_until_a_host_is_fatal(stand_in, gcloud):
    stand_in.plan([137, 75], [75, "sleep 0.3; exit 2"])
    assert run([*RUN, "--", "train"]) == 2
    assert len(stand_in.calls(0)) == 2
    assert lifetime(gcloud()) == ["create", "delete"]


def test_hung_ssh_call_is_killed_and_repeated(stand_in, gcloud, capsys):
    pathlib.Path("hang").touch()
    assert run([*RUN, "--timeout=3", "--", "train"]) == 0
    assert "timed out after 3 s" in capsys.readouterr().err
    assert len(stand_in.calls(0)) == 1
    assert subprocess.run(["flock", "--timeout=2", "ssh-lock", "true"]).returncode == 0
    for command in gcloud():
        if command[4] in ("ssh", "scp"):
            assert f"--{command[4]}-flag=-oServerAliveInterval=15" in command


def test_all_scores_are_printed_before_the_slice_is_deleted(stand_in, capfd):
    stand_in.plan(["echo ap 50%; seq 80"])
    assert run([*RUN, "--", "evaluate"]) == 0
    assert "ap 50%" in capfd.readouterr().out


def test_a_new_launcher_takes_over_a_job_and_leaves_the_slice(stand_in, gcloud, capfd):
    stand_in.plan(["wait", 0], ["wait", 0])
    with subprocess.Popen([sys.executable, "-m", "launch", *RUN, "--", "train"]) as first:
        until(lambda: stand_in.calls(0) and stand_in.calls(1))
        first.terminate()
    # gcloud runs a command again after a dropped connection.
    (start,) = (each for each in gcloud() if "--coordinator=auto" in " ".join(each))
    subprocess.run(start, check=True)
    assert run([*RUN, "--", "train"]) == 0
    assert len(stand_in.calls(0)) == 2
    assert lifetime(gcloud()) == ["create"]
    source = pathlib.Path("home-1/s4jax-job/source")
    assert {path.name for path in source.iterdir()} == set(tpu_worker.SOURCES)

    capfd.readouterr()
    assert run(["tpu", "logs", *SLICE, "--worker=1"]) == 0
    log = [line.partition(": ")[2] for line in capfd.readouterr().out.splitlines()]
    assert log == ["host 1, attempt 1", "host 1 saved", "host 1, attempt 2"]
    assert run(["tpu", "delete", *SLICE]) == 0
    assert lifetime(gcloud()) == ["create", "delete"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*RUN, "--", "train", "--workdir=runs/a"], "would be lost"),
        ([*RUN, "--type=v5e-16", "--", "train"], "v5litepod"),
        (["tpu", *SLICE, "--", "train"], "--type is missing"),
        ([*RUN, "--", "trian"], "not 'trian'"),
    ],
)
def test_a_mistake_is_refused_before_a_slice_is_asked_for(capsys, arguments, message):
    assert run(arguments) == 2
    assert message in capsys.readouterr().err
    assert not pathlib.Path("gcloud.log").exists()
