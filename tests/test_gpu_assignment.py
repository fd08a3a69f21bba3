"""Runs JAX's own cluster detection on launcher variables, with its network client mocked."""

import os
from unittest import mock

import jax
import pytest
from jax._src import distributed

from s4jax import hosts

SLURM = {
    "SLURM_JOB_ID": "1",
    "SLURM_STEP_NODELIST": "127.0.0.1",
    "SLURM_NTASKS": "8",
    "SLURM_PROCID": "3",
    "SLURM_NODEID": "1",
    "SLURM_LOCALID": "0",
    "SLURM_STEP_TASKS_PER_NODE": "1(x8)",
}
SECOND_OF_TWO = SLURM | {"SLURM_STEP_TASKS_PER_NODE": "2(x2),4", "SLURM_LOCALID": "1"}
OPEN_MPI = {
    "OMPI_MCA_orte_hnp_uri": "4096.0;tcp://127.0.0.1:1",
    "OMPI_COMM_WORLD_SIZE": "8",
    "OMPI_COMM_WORLD_RANK": "3",
    "OMPI_COMM_WORLD_LOCAL_RANK": "0",
    "OMPI_COMM_WORLD_LOCAL_SIZE": "1",
}


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        (SLURM, "all"),
        (OPEN_MPI, "all"),
        (SECOND_OF_TWO, "2,3"),
        (SECOND_OF_TWO | {"SLURM_NODEID": "2"}, "1"),
        (SECOND_OF_TWO | {"SLURM_GPUS_PER_TASK": "4"}, "all"),
        (SECOND_OF_TWO | {"CUDA_VISIBLE_DEVICES": "5"}, "all"),
        (SLURM | OPEN_MPI | {"OMPI_COMM_WORLD_LOCAL_SIZE": "2"}, "0,1"),
        (SLURM | {"JAX_LOCAL_DEVICE_IDS": "3"}, "3"),
    ],
)
def test_processes_divide_all_gpus_of_their_node(monkeypatch, environment, expected):
    jax_options = {}
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "4,5,6,7"} | environment)
    monkeypatch.setattr(distributed, "_jax", mock.Mock())
    monkeypatch.setattr(distributed.config, "update", jax_options.__setitem__)
    monkeypatch.setattr(jax.config, "update", jax_options.__setitem__)
    monkeypatch.setattr(jax.distributed, "initialize", distributed.State().initialize)
    with hosts.joined("auto"):
        assert jax_options.get("jax_cuda_visible_devices", "all") == expected
