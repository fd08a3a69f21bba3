"""The train state in one file. With the step, that is all that resuming takes.

Every host has the whole state, so the leader saves it alone, and any number of hosts can go on.
"""

import logging
import re
from concurrent.futures import Future, ThreadPoolExecutor

import jax
from etils import epath

from s4jax import files, hosts
from s4jax.errors import InputError
from s4jax.models import arrays
from s4jax.training.step import TrainState

_NAME = re.compile(rf"step-(\d{{8,}}){arrays.NAME_SUFFIX_PATTERN}")

_log = logging.getLogger(__name__)


class Checkpoints:
    """Keeps the newest two, in case one is damaged. Saving goes on in the background."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder, self._worker = folder, ThreadPoolExecutor(1)
        self._saving: Future[None] = self._worker.submit(lambda: None)

    def restore(self, like: TrainState) -> TrainState | None:
        """The newest state that is whole, if there is one."""
        for _, name in hosts.once(self._saved):
            try:
                stored = arrays.load(self._folder / name)
            except InputError as error:
                _log.warning("%s Going back to before it.", error)
                continue
            return jax.tree.map_with_path(lambda path, _, own=stored: own[_key(path)], like)
        return None

    def save(self, step: int, state: TrainState) -> None:
        if hosts.is_leader():
            self._saving.result()
            leaves = jax.tree.leaves_with_path(jax.device_get(state))
            self._saving = self._worker.submit(self._write, step, {_key(k): x for k, x in leaves})

    def close(self) -> None:
        """Waits until all is saved."""
        self._worker.shutdown()
        self._saving.result()

    def _write(self, step: int, named: dict) -> None:
        newest = arrays.save(self._folder, f"step-{step:08d}", named).name
        saved = self._saved()
        previous = next((name for other, name in saved if other < step), None)
        for _, name in saved:
            if name not in (newest, previous):
                (self._folder / name).unlink()

    def _saved(self) -> list[tuple[int, str]]:
        """Steps and file names, the newest first."""
        found = filter(None, map(_NAME.fullmatch, files.names(self._folder)))
        return sorted(((int(match[1]), match[0]) for match in found), reverse=True)


def _key(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
