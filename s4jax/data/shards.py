"""The TFRecord files of a records folder, and the index rows that locate their examples."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from etils import epath

from s4jax import files
from s4jax.data import schema, tfrecord
from s4jax.data.dataset import INDEX, index_row
from s4jax.data.tfds_metadata import SHARD_PREFIX
from s4jax.structures import Example

ROW = np.dtype([*INDEX.descr, ("shard", "<i4"), ("offset", "<i8")])


def path(folder: epath.Path, shard: int) -> epath.Path:
    return folder / f"{SHARD_PREFIX}{shard:05d}"


def write(
    folder: epath.Path,
    shard: int,
    examples: Iterable[Example],
    classes: Sequence[str],
    max_bytes: float = math.inf,
) -> np.ndarray:
    """Takes examples until the file reaches `max_bytes`, publishes it and returns its `ROW`s."""
    rows, size = bytearray(), 0
    with files.publishing(path(folder, shard)) as file:
        for example in examples:
            record = tfrecord.frame(schema.serialise(example, classes))
            file.write(record)
            rows += np.array((*index_row(example), shard, size), ROW).tobytes()
            size += len(record)
            if size >= max_bytes:
                break
    return np.frombuffer(rows, ROW)


def read(file: epath.Path, offset: int, size: int) -> Example:
    return schema.parse(tfrecord.read_at(file, offset, size), tfrecord.place(file, offset))
