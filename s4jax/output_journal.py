"""An output directory for files whose content does not identify them as written by s4jax.

Each file's name and SHA-256 digest go into a hidden journal before the file is published. The next
run deletes an interrupted run's files only if they still match the journal. A completed run deletes
its journal, so its files are never overwritten.
"""

import contextlib
import hashlib
import pathlib
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator

from etils import epath

from s4jax import files, outputs

_JOURNAL_DIRECTORY = ".s4jax-journal"
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.json")


class JournaledDirectory:
    """Publishes new files under `path`. Obtain one from `open_output_directory`."""

    def __init__(self, path: epath.Path) -> None:
        self.path = path

    def write_file(self, name: str, content: bytes) -> None:
        """Publishes `content` as the relative path `name`."""
        self._record_digests({name: hashlib.sha256(content).hexdigest()})
        files.publish(self.path / name, content)

    @contextlib.contextmanager
    def stage_files(self, last: str | None = None) -> Iterator[epath.Path]:
        """Yields a local directory whose files are published if the block succeeds.

        Args:
            last: The relative path of the file to publish after all others.
        """
        with tempfile.TemporaryDirectory() as staging_directory:
            yield epath.Path(staging_directory)
            staged_paths = {
                str(path.relative_to(staging_directory)): path
                for path in files.walk_files(epath.Path(staging_directory), include_hidden=True)
            }
            self._record_digests({name: _hash_file(path) for name, path in staged_paths.items()})
            for name in sorted(staged_paths, key=lambda name: name == last):
                with (
                    pathlib.Path(staged_paths[name]).open("rb") as source,
                    files.publishing(self.path / name) as destination,
                ):
                    shutil.copyfileobj(source, destination)

    def _record_digests(self, digests: dict[str, str]) -> None:
        for name in digests:
            outputs.require_owned_file(self.path / name, lambda _: False)
        files.write_json(self.path / _JOURNAL_DIRECTORY / f"{uuid.uuid4().hex}.json", digests)


@contextlib.contextmanager
def open_output_directory(path: epath.Path) -> Iterator[JournaledDirectory]:
    """Locks `path` and deletes an interrupted run's files from it.

    Raises:
        InputError: `path` contains any other visible file. Nothing is deleted in that case.
    """
    with outputs.lock_directory(path):
        digests = _read_journal(path)

        def is_journaled(file: epath.Path) -> bool:
            digest = digests.get(str(file.relative_to(path)))
            return digest is not None and digest == _hash_file(file)

        outputs.require_owned_directory(path, is_journaled)
        if digests:
            for file in filter(is_journaled, files.walk_files(path, include_hidden=True)):
                file.unlink()
        files.remove_partial(path)
        _remove_journal(path)
        yield JournaledDirectory(path)
        _remove_journal(path)


def _read_journal(directory: epath.Path) -> dict[str, str]:
    entries = filter(_is_entry, files.walk_files(directory / _JOURNAL_DIRECTORY))
    return {name: digest for entry in entries for name, digest in files.read_json(entry).items()}


def _remove_journal(directory: epath.Path) -> None:
    outputs.remove_owned_files(directory / _JOURNAL_DIRECTORY, _is_entry)
    files.remove_empty_directory(directory / _JOURNAL_DIRECTORY)


def _is_entry(path: epath.Path) -> bool:
    return bool(_ENTRY_NAME.fullmatch(path.name))


def _hash_file(path: epath.Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
