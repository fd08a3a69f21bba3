"""The batch script, with stand-ins for Slurm's programs. test_slurm_cluster.py uses real ones."""

import os
import pathlib
import subprocess

import pytest

from launch.main import run

_PROGRAMS = {
    "sbatch": "cat >script",
    "srun": 'while [[ $1 == --* ]]; do shift; done; exec env --default-signal "$@"',
    "scontrol": 'if [[ $1 == show ]]; then printf "%s\\n" $3; else echo "$@" >>requeued; fi',
    "sinfo": "echo first",
    "squeue": 'echo "$STATE"',
}


@pytest.fixture
def batch(stand_in):
    """Submits a job and runs its script once. Gives the status, and what was asked of scontrol."""
    for name, text in _PROGRAMS.items():
        stand_in.program(name, f"#!/bin/bash\n{text}\n")

    def submit_and_run(arguments, **variables):
        assert run(["slurm", f"--python={stand_in.python}", "--hosts=2", *arguments]) == 0
        job = {"SLURM_JOB_NODELIST": "a b", "SLURM_JOB_ID": "41", "STATE": "RUNNING"}
        status = subprocess.run(["bash", "script"], env=os.environ | job | variables).returncode
        requeued = pathlib.Path("requeued")
        return status, requeued.read_text().strip() if requeued.exists() else None

    return submit_and_run


def test_the_script_is_the_dry_run_and_keeps_the_arguments(stand_in, batch, awkward, capsys):
    arguments = ["--gpus=8", "--sbatch=--time=4:00:00", "--", "train", *awkward]
    assert batch(arguments) == (0, None)
    assert stand_in.calls(1)[0][3:] == [
        "train",
        "--coordinator=first:20041",
        "--host=1/2",
        *awkward,
    ]
    run(["slurm", f"--python={stand_in.python}", "--hosts=2", "--dry-run", *arguments])
    script = capsys.readouterr().out
    assert script == pathlib.Path("script").read_text()
    for directive in ("--nodes=2", "--gpus-per-node=8", "--time=4:00:00", "--signal=TERM@300"):
        assert f"\n#SBATCH {directive}\n" in script


@pytest.mark.parametrize(
    ("statuses", "variables", "outcome"),
    [
        ((75, 0), {}, (75, "requeue 41")),
        ((0, 137), {"SLURM_RESTART_COUNT": "2"}, (137, "requeue 41")),
        ((75, 75), {"SLURM_RESTART_COUNT": "3"}, (75, None)),
        ((75, 75), {"STATE": "COMPLETING"}, (75, None)),
        ((2, 75), {}, (2, None)),
        ((134, 70), {}, (70, None)),
    ],
)
def test_when_a_job_is_requeued(stand_in, batch, statuses, variables, outcome):
    stand_in.plan(*([status] for status in statuses))
    assert batch(["--retries=3", "--", "train"], **variables) == outcome


def test_a_mining_task_requeues_only_itself(stand_in, batch):
    stand_in.plan([], [143])
    task = {"SLURM_JOB_NODELIST": "a", "SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "1"}
    assert batch(["--", "mine"], **task) == (143, "requeue 41_1")
    assert stand_in.calls(1)[0][3:] == ["mine", "--shard=1/2"]
