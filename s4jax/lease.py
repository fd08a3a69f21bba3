"""One live job to a folder, by means that a bucket has too: writing, listing and deleting.

A job writes a lease of its own, and only then looks for others. Of two that start together, at
least one so sees the other, and gives way.
"""

import contextlib
import fcntl
import functools
import itertools
import logging
import os
import pathlib
import random
import re
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator

from etils import epath

from s4jax import files
from s4jax.errors import Preempted

PREFIX = ".lease-"

_NAME = re.compile(rf"{re.escape(PREFIX)}[0-9a-f]{{32}}-[0-9a-f]{{8}}(?P<scope>\w*)")
_MAX_RETRY_DELAY_SECONDS = 1.0
_BEAT, _SILENCE = 5.0, 45.0  # Seconds. A job that is silent for so long is dead.

_log = logging.getLogger(__name__)
_silent: set[str] = set()
"""Processes that were waited for in vain. Their other leases need no second wait."""
_PROCESS = uuid.uuid4().hex


class LeaseConflict(Preempted):
    """A live job holds a conflicting lease."""


class Lease:
    def __init__(self, folder: epath.Path, scope: str = "") -> None:
        """Leases with different non-empty `scope`s do not conflict. An empty one covers all."""
        self.path = folder / f"{PREFIX}{_PROCESS}-{uuid.uuid4().hex[:8]}{scope}"
        self._beats, self._ended = itertools.count(), threading.Event()
        self._scope, self._was_acquired = scope, False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            witness = stack.enter_context(_witness(self.path).open("w"))
            stack.callback(_witness(self.path).unlink, missing_ok=True)
            fcntl.flock(witness, fcntl.LOCK_EX)
            stack.callback(self.path.unlink, missing_ok=True)
            self._write()
            beating = threading.Thread(target=self._beat, daemon=True)
            stack.callback(lambda: beating.join() if beating.is_alive() else None)
            stack.callback(self._ended.set)
            beating.start()
            self.require_no_conflict()
            self._was_acquired = True
            yield

    def require_no_conflict(self) -> None:
        """Deletes conflicting leases of dead jobs, and raises `LeaseConflict` for a live one."""
        for match in filter(None, map(_NAME.fullmatch, files.names(self.path.parent))):
            is_disjoint = self._scope and match["scope"] not in ("", self._scope)
            if match[0] != self.path.name and not is_disjoint:
                _outlast(self.path.with_name(match[0]))

    def confirm(self) -> None:
        """A job that was frozen for long may wake to find that another has its folder."""
        if self._was_acquired and not self.path.exists():
            raise Preempted(f"Another job has taken {self.path.parent} over.")

    def _write(self) -> None:
        note = f"process {os.getpid()} on {socket.gethostname()}\n{next(self._beats)}\n"
        files.publish(self.path, note.encode())

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT):
            with contextlib.suppress(Exception):  # The job's own writes will report it.
                if self.path.exists():
                    self._write()


@contextlib.contextmanager
def wait_for_lease(directory: epath.Path, scope: str = "") -> Iterator[Lease]:
    """Holds a lease on `directory`, after waiting for any live job to release a conflicting one."""
    with contextlib.ExitStack() as stack:
        for attempt in itertools.count():
            lease = Lease(directory, scope)
            try:
                if attempt:  # Polling without a lease file keeps waiters from blocking each other.
                    lease.require_no_conflict()
                stack.enter_context(lease.held())
                break
            except LeaseConflict:
                if not attempt:
                    _log.info("Waiting for another job that is writing to %s.", directory)
                time.sleep(random.uniform(0, _MAX_RETRY_DELAY_SECONDS))
        yield lease


def _outlast(lease: epath.Path) -> None:
    """Removes a dead job's lease, and refuses to go on beside a live one."""
    first, process = _read(lease), lease.name.removeprefix(PREFIX).partition("-")[0]
    if first is None:
        return
    is_alive = _is_alive_here(lease)
    if is_alive is None and process not in _silent:
        _log_wait_once(lease)
        deadline = time.monotonic() + _SILENCE
        while (now := _read(lease)) == first and time.monotonic() < deadline:
            time.sleep(_BEAT / 5)
        is_alive = now not in (None, first)
        _silent.update([process] * (now == first))
    if is_alive:
        holder = first.partition("\n")[0]
        raise LeaseConflict(f"{lease.parent} is in use by {holder}. Let that job end.")
    lease.unlink(missing_ok=True)
    _witness(lease).unlink(missing_ok=True)


@functools.cache
def _log_wait_once(lease: epath.Path) -> None:
    _log.warning("Waiting up to %d s to see if a job still uses %s.", _SILENCE, lease.parent)


def _read(lease: epath.Path) -> str | None:
    with contextlib.suppress(FileNotFoundError):
        return lease.read_text()
    return None


def _witness(lease: epath.Path) -> pathlib.Path:
    """A local file that the job keeps locked. It spares a rerun on the same machine the wait."""
    return pathlib.Path(tempfile.gettempdir(), f"s4jax{lease.name}")


def _is_alive_here(lease: epath.Path) -> bool | None:
    """None for a job of another machine."""
    try:
        with _witness(lease).open() as witness:
            fcntl.flock(witness, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False
