"""Divides a node's GPUs among the processes that Slurm or Open MPI started on it.

Under these launchers `jax.distributed.initialize` defaults to one GPU per process, however few
processes the node has.
"""

import glob
import logging
import os
import re

_log = logging.getLogger(__name__)


def select_local_device_ids() -> list[int] | None:
    """Returns the `local_device_ids` argument of `jax.distributed.initialize`.

    Returns:
        This process's GPU indices, an empty list for all visible GPUs, or None for JAX's default.
    """
    if os.environ.get("JAX_LOCAL_DEVICE_IDS") or not (local_rank_and_size := _get_local_rank()):
        return None
    local_rank, process_count = local_rank_and_size
    gpu_count = _count_visible_gpus()
    if process_count == 1 or gpu_count == 1 or "SLURM_GPUS_PER_TASK" in os.environ:
        return []  # The visible GPUs already belong to this process alone.
    gpus_per_process, unused_count = divmod(gpu_count, process_count)
    if not gpus_per_process:
        return None
    if unused_count and local_rank == 0:
        _log.warning(
            "%d of this node's %d GPUs are unused: %d processes cannot share them evenly.",
            *(unused_count, gpu_count, process_count),
        )
    return list(range(local_rank * gpus_per_process, (local_rank + 1) * gpus_per_process))


def _get_local_rank() -> tuple[int, int] | None:
    """Returns this process's rank on its node and the node's process count, if a launcher set them.

    Open MPI takes precedence, as in JAX, because mpirun may run inside a Slurm allocation.
    """
    env = os.environ
    if env.keys() >= {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"}:
        return int(env["OMPI_COMM_WORLD_LOCAL_RANK"]), int(env["OMPI_COMM_WORLD_LOCAL_SIZE"])
    if env.keys() >= {"SLURM_LOCALID", "SLURM_NODEID", "SLURM_STEP_TASKS_PER_NODE"}:
        # "2(x3),1" means three nodes with two tasks each, then one node with one.
        groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", env["SLURM_STEP_TASKS_PER_NODE"])
        task_counts = [int(count) for count, repeats in groups for _ in range(int(repeats or 1))]
        return int(env["SLURM_LOCALID"]), task_counts[int(env["SLURM_NODEID"])]
    return None


def _count_visible_gpus() -> int:
    """Counts NVIDIA GPUs without JAX, whose backend must not start before the hosts connect."""
    if (visible_devices := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return len(re.findall(r"[^,\s]+", visible_devices))
    return len(glob.glob("/dev/nvidia[0-9]*"))
