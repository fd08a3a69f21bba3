"""Compiles a preset's train and inference steps for an H100, on a machine without a GPU.

    pip install "jax[cuda13]"
    python -m benchmarks.h100 --config=objects

XLA's GPU compiler needs only a description of the device. Nothing is run or autotuned, so the
memory figures are the compiler's estimates.
"""

import argparse
import json
import os
import time
from unittest import mock

os.environ["JAX_PLATFORMS"] = "cpu"
# Autotuning and the choice of CUB's sort both query a real device.
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_cub_radix_sort=false"

from jax.experimental import topologies

from benchmarks import pod
from benchmarks.arguments import parse_with_config
from s4jax import runtime
from s4jax.config import Config

_DEVICE_DESCRIPTION = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 13 }
dnn_version_info { major: 9 minor: 22 }
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  device_memory_size: 85049802752 memory_bandwidth: 3352320000000 l2_cache_size: 52428800
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
}
"""


def compile_step(config: Config, is_training: bool) -> dict[str, float]:
    """Returns the compile time and the estimated device memory of one step of `config`."""
    topology = topologies.get_topology_desc(
        "h100", "cuda", target_config=_DEVICE_DESCRIPTION, topology="1x1x1"
    )
    with mock.patch.object(runtime, "on_cpu", return_value=False):
        step, args = pod.create_step(config, runtime.mesh(topology.devices), is_training)
    start = time.process_time()
    memory = step.lower(*args).compile().memory_analysis()
    return {
        "compile CPU seconds": round(time.process_time() - start),
        "argument GB": round(memory.argument_size_in_bytes / 1e9, 2),
        "temporary GB": round(memory.temp_size_in_bytes / 1e9, 2),
    }


if __name__ == "__main__":
    _, config = parse_with_config(argparse.ArgumentParser(description=__doc__.splitlines()[0]))
    steps = {"train": compile_step(config, True), "inference": compile_step(config, False)}
    print(json.dumps(steps, indent=2))
