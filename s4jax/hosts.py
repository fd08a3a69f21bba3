"""The processes of one job, one on each machine, and what they tell each other off the devices.

All hosts run the same code, so each call here is made by all of them, in the same order.
"""

import contextlib
import itertools
import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
from etils import epath
from jax._src.distributed import global_state  # Its key-value store has no public name.

from s4jax import files, gpu_assignment
from s4jax.config.loading import differences
from s4jax.errors import InputError, Preempted, is_refusal

_SILENCE = 40  # Seconds without a heartbeat, after which JAX ends the other hosts too.
_PATIENCE = 1000  # Milliseconds of waiting for a host, between looks at signals and failures.
_FAILURE = "s4jax/failure"
_turns = itertools.count()


def index() -> int:
    return global_state.process_id


def count() -> int:
    return global_state.num_processes


def is_leader() -> bool:
    """The one host that writes models, checkpoints and metrics."""
    return index() == 0


@contextlib.contextmanager
def joined(coordinator: str, place: tuple[int, int] | None = None) -> Iterator[None]:
    """Makes this process host I of N, and tells the others if its work fails.

    `coordinator` is host 0's address and a free port, or `auto` where JAX can find the hosts.
    """
    # JAX's own handler would swallow SIGTERM in the stages that do not train.
    jax.config.update("jax_enable_preemption_service", False)
    options: dict[str, Any] = {"heartbeat_timeout_seconds": _SILENCE}
    if place is not None:
        options |= {"coordinator_address": coordinator, "cluster_detection_method": "deactivate"}
        options |= {"process_id": place[0], "num_processes": place[1]}
    else:
        options["local_device_ids"] = gpu_assignment.select_local_device_ids()
    if coordinator.startswith(("127.", "localhost:", "[::1]:")):
        options["coordinator_bind_address"] = coordinator
    try:
        jax.distributed.initialize(**options)
    except ValueError as error:
        raise InputError(f"--coordinator={coordinator}: JAX found no cluster: {error}") from error
    except RuntimeError as error:
        raise Preempted(f"The hosts did not meet: {error}") from error
    try:
        if count() > 1 and jax.default_backend() == "gpu":
            # GPU hosts tune their kernels together, and only host 0 fills the cache. Once it had
            # found a program there, the others would wait for its share for ever.
            jax.config.update("jax_enable_compilation_cache", False)
        yield
    except BaseException as error:
        if _is_lost_connection(error):
            _raise_any_failure()
            raise Preempted(f"Host {index()} has lost another: {error}") from error
        failure = [is_refusal(error), f"Host {index()} stopped: {error}"]
        with contextlib.suppress(jax.errors.JaxRuntimeError):  # The first failure is the cause.
            _store().key_value_set(_FAILURE, json.dumps(failure))
        raise


def gather(own: bytes = b"") -> list[bytes]:
    """Every host's bytes, once all have come this far. Hosts may be hours apart."""
    if count() == 1:
        return [own]
    turn = next(_turns)
    _store().key_value_set_bytes(f"s4jax/{turn}/{index()}/bytes", own)
    _store().key_value_set(f"s4jax/{turn}/{index()}/ready", "")
    given = [_wait_for(f"s4jax/{turn}/{host}") for host in range(count())]
    _store().key_value_delete(f"s4jax/{turn - 1}/{index()}")
    return given


def once[T](work: Callable[[], T]) -> T:
    """The leader does `work` while the others wait. All get its result, by way of JSON."""
    return json.loads(gather(json.dumps(work() if is_leader() else None).encode())[0])


def require_same(job: Mapping[str, Any]) -> None:
    """Refuses hosts that were given different settings or data."""
    first, *others = map(json.loads, gather(json.dumps(job).encode()))
    for host, other in enumerate(others, start=1):
        if changes := differences(first, other, "{key} is {old!r} on host 0 and {new!r} there"):
            raise InputError(f"Host {host} was given another job: {'; '.join(changes)}")


def require_shared(folder: epath.Path) -> None:
    """Refuses a folder that is not one and the same on all hosts, or that one cannot write."""
    if count() == 1:
        return
    files.publish(own := folder / f".host-{uuid.uuid4().hex}", b"")
    try:
        is_shared = (folder / gather(own.name.encode())[0].decode()).exists()
        verdicts = gather(b"yes" * is_shared)
    finally:
        own.unlink(missing_ok=True)
    if not all(verdicts):
        host = verdicts.index(b"")
        raise InputError(f"{folder} is another folder on host {host}. Hosts must share it.")


def _store() -> Any:
    return global_state.client


def _wait_for(key: str) -> bytes:
    """A request that timed out is still answered later, so it must not be for the bytes."""
    while True:
        try:
            _store().blocking_key_value_get(f"{key}/ready", _PATIENCE)
            return _store().key_value_try_get_bytes(f"{key}/bytes")
        except jax.errors.JaxRuntimeError as error:
            if "DEADLINE_EXCEEDED" not in str(error):
                raise
        _raise_any_failure()


def _raise_any_failure() -> None:
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        is_fatal, message = json.loads(_store().key_value_try_get(_FAILURE))
        raise (InputError if is_fatal else Preempted)(message)


def _is_lost_connection(error: BaseException) -> bool:
    """JAX gives these no type of their own, and passes some on as a ValueError."""
    signs = "Gloo", "NCCL", "UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "ABORTED"
    is_from_jax = type(error) in (jax.errors.JaxRuntimeError, ValueError)
    return is_from_jax and any(sign in str(error) for sign in signs)
