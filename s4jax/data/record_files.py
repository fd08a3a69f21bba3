"""The names of the files in a records directory, and the proof that s4jax wrote them."""

import re

from etils import epath

from s4jax import files, outputs
from s4jax.data import shards
from s4jax.data.tfds_metadata import SHARD_PREFIX

MANIFEST = "manifest.json"
INDEX = "index.bin"
COMPLETION_MARKER = re.compile(r"s4jax-part-(\d+)\.json")

_SHARD = re.compile(rf"{re.escape(SHARD_PREFIX)}(\d{{5,}})")
_METADATA_TESTS: dict[str, outputs.OwnershipTest] = {
    MANIFEST: lambda path: outputs.has_json_keys(path, "s4jax_records"),
    # The index has no header. It is written after the first shard and deleted before it.
    INDEX: lambda path: (
        shards.path(path.parent, 0).exists() and files.size(path) % shards.ROW.itemsize == 0
    ),
    "features.json": lambda path: b'"s4jax/object/' in path.read_bytes(),
    "dataset_info.json": lambda path: b'"name": "s4jax"' in path.read_bytes(),
}


def require_owned(directory: epath.Path) -> None:
    """Raises `InputError` unless `directory` is empty or contains records, complete or not.

    Other files may be present beside existing records if their names differ from the records'.
    """
    names = files.names(directory)
    if not any(map(_SHARD.fullmatch, names)):
        outputs.require_owned_directory(
            directory, lambda path: path.parent == directory and _is_owned(path)
        )
    for name in _METADATA_TESTS.keys() & names:
        outputs.require_owned_file(directory / name, _is_owned)


def remove_all(directory: epath.Path) -> None:
    """Deletes incomplete records. The caller must hold the directory's lease."""
    outputs.remove_owned_files(directory, _is_owned)  # In name order, the shards come last.
    files.remove_partial(directory)


def remove_surplus_shards(directory: epath.Path, shard_count: int) -> None:
    """Deletes the shards with an index from `shard_count` up, which a killed import can leave."""

    def is_surplus(path: epath.Path) -> bool:
        match = _SHARD.fullmatch(path.name)
        return match is not None and int(match[1]) >= shard_count

    outputs.remove_owned_files(directory, is_surplus)


def _is_owned(path: epath.Path) -> bool:
    if path.name in _METADATA_TESTS:
        return _METADATA_TESTS[path.name](path)
    return bool(_SHARD.fullmatch(path.name) or COMPLETION_MARKER.fullmatch(path.name))
