"""A stream of batches. Where one Python could not keep up, other processes work out the labels."""

import contextlib
import logging
import pickle
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor

import cloudpickle
import loky

from s4jax import process
from s4jax.data.batches import Batches, Sketch
from s4jax.data.prefetch import prefetch
from s4jax.structures.batch import Batch

_IDLE = 120  # Seconds after which a worker leaves, as it must if its parent was killed.

_log = logging.getLogger(__name__)
_batches: Batches
"""A worker's own copy."""


def count_for(images_a_step: int) -> int:
    """For a host with accelerators. Half of its cores are left to the pixels."""
    return min(process.cores() // 2, images_a_step, 16)


def stream[T](
    batches: Batches,
    steps: Iterable[int],
    slots: Sequence[int] | None,
    send: Callable[[Batch], T],
    workers: int,
) -> Iterator[T]:
    """`send(batches(step, slots))` for each step, made ahead.

    Labels take Python code, at which threads must take turns. Pixels stay with this process's
    threads, since they would be slow to pass between processes.
    """
    with _sketcher(batches, workers) as sketch:
        yield from prefetch(lambda step: send(batches.paint(sketch(step, slots))), steps)


@contextlib.contextmanager
def _sketcher(batches: Batches, workers: int) -> Iterator[Callable[..., Sketch]]:
    try:
        copy = cloudpickle.dumps(batches) if workers else None
    except (TypeError, pickle.PicklingError):  # Some raw formats keep a temporary file open.
        _log.warning("This data can be read by one process only. Import it to train faster.")
        copy = None
    if copy is None:
        yield batches.sketch
        return
    options = {"timeout": _IDLE, "initializer": _start, "initargs": (copy,)}
    with loky.ProcessPoolExecutor(workers, **options) as pool:

        def sketch(step: int, slots: Sequence[int] | None) -> Sketch:
            try:
                return pool.submit(_sketch, step, slots).result()
            except BrokenExecutor:  # The job must still reach its next checkpoint.
                warnings.warn("An input worker was killed, so training slows.", stacklevel=1)
                return batches.sketch(step, slots)

        yield sketch


def _start(copy: bytes) -> None:
    global _batches
    for number in (signal.SIGTERM, signal.SIGINT):  # The parent needs its last batches.
        signal.signal(number, signal.SIG_IGN)
    _batches = cloudpickle.loads(copy)


def _sketch(step: int, slots: Sequence[int] | None) -> Sketch:
    return _batches.sketch(step, slots)
