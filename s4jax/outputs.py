"""Decides whether an output location belongs to s4jax.

s4jax deletes or overwrites only files that it can prove it wrote. Each stored format supplies an
`OwnershipTest`, and every command applies it through this module. Hidden files do not make a
directory non-empty.
"""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator

from etils import epath

from s4jax import files
from s4jax.errors import InputError
from s4jax.lease import Lease, wait_for_lease

type OwnershipTest = Callable[[epath.Path], bool]
"""Returns whether an existing file is provably one that s4jax wrote in a given format."""


def require_owned_file(path: epath.Path, is_owned: OwnershipTest) -> None:
    """Raises `InputError` unless `path` is absent, or is a regular file that passes `is_owned`."""
    if (path.exists() or os.path.islink(path)) and not (path.is_file() and is_owned(path)):
        raise InputError(
            f"{path} exists and is not an intact file of the kind that s4jax writes there, so it "
            "is not overwritten. Move it, or choose another output location."
        )


def require_owned_directory(directory: epath.Path, is_owned: OwnershipTest) -> None:
    """Raises `InputError` unless every visible file under `directory` passes `is_owned`."""
    _reject_file(directory)
    if path := find_unowned_file(directory, is_owned):
        raise InputError(
            f"{directory} is not empty: it contains other files than this command's incomplete "
            f"output, such as {path.relative_to(directory)}. Choose a new or empty directory."
        )


def find_unowned_file(directory: epath.Path, is_owned: OwnershipTest) -> epath.Path | None:
    """Returns the first visible file under `directory` that fails `is_owned`, if any."""
    for path in files.walk_files(directory):
        if not os.path.isdir(path):
            if not is_owned(path):
                return path
        elif files.names(path):  # A symbolic link to a directory, which is harmless only if empty.
            return path
    return None


def remove_owned_files(directory: epath.Path, is_owned: OwnershipTest) -> None:
    """Deletes the files directly in `directory` that pass `is_owned`, in name order."""
    for path in map(directory.joinpath, files.names(directory)):
        with contextlib.suppress(FileNotFoundError):  # Another worker deleted it first.
            if is_owned(path):
                path.unlink()


def has_json_keys(path: epath.Path, *keys: str) -> bool:
    """Returns whether `path` contains a JSON object with all of `keys`."""
    try:
        content = files.read_json(path)
    except InputError:
        return False
    return isinstance(content, dict) and all(key in content for key in keys)


@contextlib.contextmanager
def lock_directory(directory: epath.Path) -> Iterator[Lease]:
    """Waits for exclusive write access to `directory`.

    Directories that this call creates are removed on exit if they are empty.
    """
    _reject_file(directory)
    ancestors = [] if files.in_bucket(directory) else [directory, *directory.parents]
    created = list(itertools.takewhile(lambda path: not path.exists(), ancestors))
    try:
        with wait_for_lease(directory) as lease:
            yield lease
    finally:
        for path in created:
            files.remove_empty_directory(path)


def _reject_file(directory: epath.Path) -> None:
    if directory.is_file():
        raise InputError(f"{directory} is a file. Choose a new or empty directory.")
