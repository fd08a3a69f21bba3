"""The devices that a job runs on."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from s4jax import process

AXIS = "images"
"""The mesh's one axis: batches are split along it, and weights are copied."""

_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(AXIS)
# By default XLA aborts when one CPU device waits 40 s for another, as after a laptop's sleep.
_PATIENT = {
    f"xla_cpu_collective_call_{name}_seconds": 10**6 for name in ("warn_stuck", "terminate_timeout")
}


def mesh(devices: Sequence[jax.Device]) -> Mesh:
    return Mesh(devices, (AXIS,))


def training_mesh(images: int) -> Mesh:
    """All hosts' devices, host after host. Of a CPU's or a lone host's, as many as can share
    `images` evenly."""
    hosts, each = jax.process_count(), jax.local_device_count()
    each = math.gcd(each, images // hosts) if on_cpu() or hosts == 1 else each
    return mesh([device for host in range(hosts) for device in jax.local_devices(host)[:each]])


def local_mesh() -> Mesh:
    """The devices with which this host predicts, on its own."""
    return mesh(jax.local_devices()[: process.CPU_DEVICES if on_cpu() else None])


def own_slots(batch_size: int) -> range:
    """The part of each batch that this host's devices take."""
    share = batch_size // jax.process_count()
    return range(share * jax.process_index(), share * (jax.process_index() + 1))


def total(tree: PyTree) -> PyTree:
    """The sum over all devices, inside `compile_parallel`."""
    return jax.lax.psum(tree, AXIS)


def shift_batch(tree: PyTree) -> PyTree:
    """Gives each slot of the global batch the previous slot's row, inside `compile_parallel`."""
    device_count = jax.lax.axis_size(AXIS)
    ring = [(index, (index + 1) % device_count) for index in range(device_count)]
    return jax.tree.map(lambda x: jnp.concat([jax.lax.ppermute(x[-1:], AXIS, ring), x[:-1]]), tree)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def compute_dtype(precision: str) -> Any:
    if precision == "auto":
        return jnp.float32 if on_cpu() else jnp.bfloat16
    return jnp.dtype(precision).type


def compile_parallel(
    function: Callable[[PyTree, PyTree], PyTree], devices: Mesh | AbstractMesh, updates: bool
) -> Any:
    """Compiles `function(state, batch)`, to run on each device's own images.

    A function that `updates` takes over the state's buffers and gives the same result on every
    device. Any other gives a result for each image.
    """
    specs = _WHOLE, _SPLIT
    # Under `jit` alone, XLA would gather the whole batch onto each device for every `top_k`.
    local = jax.shard_map(
        function,
        mesh=devices,
        in_specs=specs,
        out_specs=_WHOLE if updates else _SPLIT,
        check_vma=False,
    )
    shardings = tuple(NamedSharding(devices, spec) for spec in specs)
    return jax.jit(
        local,
        in_shardings=shardings,
        donate_argnums=(0,) if updates else (),
        compiler_options=_PATIENT if updates and on_cpu() else None,
    )


def replicate(tree: PyTree, devices: Mesh) -> PyTree:
    """Every host gives the same values."""
    return _place(tree, NamedSharding(devices, _WHOLE))


def split(tree: PyTree, devices: Mesh) -> PyTree:
    """Spreads a batch over the devices by image. Each host gives its own slots."""
    return _place(tree, NamedSharding(devices, _SPLIT))


def _place(tree: PyTree, sharding: NamedSharding) -> PyTree:
    if sharding.is_fully_addressable:
        return jax.device_put(tree, sharding)
    return jax.make_array_from_process_local_data(sharding, tree)
