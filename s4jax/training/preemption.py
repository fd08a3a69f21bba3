"""SIGTERM during training: all hosts finish the same step, so that it can be saved."""

import collections
import contextlib
import signal
import threading
from typing import Self

import jax
import numpy as np
from jax.sharding import Mesh

from s4jax import hosts, runtime
from s4jax.training.progress import LAG


class Preemption(contextlib.ExitStack):
    """Notes SIGTERM, in place of ending the process."""

    def __init__(self, mesh: Mesh) -> None:
        super().__init__()
        self.is_asked, self._mesh = False, mesh
        self._count = runtime.compile_parallel(lambda _, own: runtime.total(own.sum()), mesh, True)
        self._votes: collections.deque = collections.deque([0] * LAG)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # Only it may handle signals.
            previous = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "is_asked", True))
            self.callback(signal.signal, signal.SIGTERM, previous)
        if hosts.count() > 1:
            # Devices connect at their first exchange, and soon give up waiting. So that must not
            # be the train step, which one host may take minutes longer than another to compile.
            self._vote().block_until_ready()
        return self

    def is_agreed(self) -> bool:
        """Whether any host is asked to stop. All must call this after every step.

        A vote is queued behind its step and read some steps later, so nobody waits for it.
        """
        if hosts.count() == 1:
            return self.is_asked
        self._votes.append(self._vote())
        return bool(self._votes.popleft())

    def _vote(self) -> jax.Array:
        own = np.full(len(self._mesh.local_devices), self.is_asked, np.int32)
        return self._count((), runtime.split(own, self._mesh))
