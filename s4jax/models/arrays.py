"""Named arrays in a safetensors file, whose name ends in a hash of its content."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath

from s4jax import files
from s4jax.errors import InputError

SUFFIX = ".safetensors"
NAME_SUFFIX_PATTERN = r"-[0-9a-f]{16}\.safetensors"
"""Matches what `save` appends to its `prefix`."""


def save(folder: epath.Path, prefix: str, arrays: Mapping[str, Any]) -> epath.Path:
    content = _serialise(arrays)
    files.publish(path := folder / f"{prefix}-{_digest(content)}{SUFFIX}", content)
    return path


def load(path: epath.Path) -> dict[str, np.ndarray]:
    content = path.read_bytes()
    if not has_digest_in_name(path, content):
        raise InputError(f"{path} is damaged: its content does not have the hash in its name.")
    return safetensors.numpy.load(content)


def has_digest_in_name(path: epath.Path, content: bytes) -> bool:
    """Returns whether `path` has a name that `save` gives to `content`."""
    return path.name.endswith(f"-{_digest(content)}{SUFFIX}")


def fingerprint(arrays: Mapping[str, Any]) -> str:
    return _digest(_serialise(arrays))


def _serialise(arrays: Mapping[str, Any]) -> bytes:
    return safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in arrays.items()})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
