import os
import re
import signal
import subprocess
import sys

import pytest

from launch.main import run
from tests.launch.waiting import until


@pytest.fixture
def local(stand_in):
    return ["local", f"--python={stand_in.python}"]


def test_every_host_gets_the_arguments_unchanged(stand_in, local, awkward):
    awkward.append(os.fsdecode(b"\xff"))
    assert run([*local, f"--env=NOTE={awkward[2]}", "--", "train", *awkward]) == 0
    coordinator = stand_in.calls(0)[0][4]
    assert re.fullmatch(r"--coordinator=127\.0\.0\.1:\d+", coordinator)
    for index in range(2):
        place = [coordinator, f"--host={index}/2"]
        assert stand_in.calls(index) == [[awkward[2], "-m", "s4jax", "train", *place, *awkward]]


def test_a_dry_run_prints_commands_that_a_shell_can_run(stand_in, local, awkward, capsys):
    assert run([*local, "--hosts=3", "--dry-run", "--", "mine", *awkward]) == 0
    assert not stand_in.calls(0)
    subprocess.run(["bash", "-c", capsys.readouterr().out], check=True)
    for index in range(3):
        assert stand_in.calls(index)[0][3:] == ["mine", f"--shard={index}/3", *awkward]


@pytest.mark.parametrize(
    ("plans", "status", "attempts"),
    [
        (([75, 0], [75, 0]), 0, 2),
        (([0, 0], ["kill -KILL $$", 0]), 0, 2),
        (([1, 134, "kill -KILL $$", 0], [75] * 4), 137, 3),
        (([75], ["sleep 0.2; exit 2"]), 2, 1),
        (([75, 70], [75, 143]), 70, 2),
    ],
)
def test_all_but_a_fatal_status_is_retried(stand_in, local, plans, status, attempts):
    stand_in.plan(*plans)
    assert run([*local, "--retries=2", "--", "train"]) == status
    assert len(stand_in.calls(0)) == len(stand_in.calls(1)) == attempts


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_launcher_saves_and_ends_the_job(stand_in, local, number):
    stand_in.plan(["wait"], ["wait"])
    command = [sys.executable, "-m", "launch", *local, "--", "train"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
        until(lambda: stand_in.calls(0) and stand_in.calls(1))
        launcher.send_signal(number)
        assert launcher.communicate()[0].count("saved") == 2
    assert (launcher.returncode, len(stand_in.calls(0))) == (75, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one of train"),
        (["--", "predict"], "not 'predict'"),
        (["--", "train", "--host=0/2"], "Leave out --host"),
        (["--", "mine", "--shard", "0/2"], "Leave out --shard"),
    ],
)
def test_a_command_that_cannot_be_launched_is_refused(local, capsys, arguments, message):
    assert run([*local, *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--hosts=0", "--retries=-1", "--env=A B=1", "--env=A"])
def test_a_bad_option_is_named(local, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        run([*local, option, "--", "train"])
    assert f"argument {option.partition('=')[0]}" in capsys.readouterr().err
