"""The two files with which `tfds.builder_from_directory` opens a records folder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from etils import epath

from s4jax import files
from s4jax.data import schema
from s4jax.structures import Example, Objects, Source

SHARD_PREFIX = "s4jax-train.tfrecord-"

_CLASSES = "tensorflow_datasets.core.features"


def write(folder: epath.Path, shard_lengths: Sequence[int], size: int) -> None:
    blank = schema.features(Example(b"", 1, 1, Source(""), Objects.of()), ())
    described = {key: _describe(key, value) for key, value in blank.items()}
    files.write_json(
        folder / "features.json",
        {
            "pythonClassName": f"{_CLASSES}.features_dict.FeaturesDict",
            "featuresDict": {"features": described},
        },
    )
    split = {
        "name": "train",
        "filepathTemplate": "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}",
        "shardLengths": list(shard_lengths),
        "numBytes": size,
    }
    files.write_json(
        folder / "dataset_info.json",
        {"name": "s4jax", "version": "1.0.0", "fileFormat": "tfrecord", "splits": [split]},
    )


def _describe(key: str, blank: np.ndarray | bytes | list[bytes]) -> dict[str, Any]:
    """A feature's type, from its value in an example with no objects."""
    if key == schema.IMAGE:
        return {
            "pythonClassName": f"{_CLASSES}.image_feature.Image",
            "image": {"dtype": "uint8", "shape": {"dimensions": [-1, -1, 3]}},
        }
    if isinstance(blank, np.ndarray):
        dtype = "float32" if blank.dtype.kind == "f" else "int64"
    else:
        dtype = "string"
    dimensions = [length or -1 for length in np.shape(blank)]
    return {
        "pythonClassName": f"{_CLASSES}.tensor_feature.Tensor",
        "tensor": {"dtype": dtype, "shape": {"dimensions": dimensions}, "encoding": "none"},
    }
