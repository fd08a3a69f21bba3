"""An `Example` as a `tf.train.Example`.

Keys under `image/` are the TF Object Detection API's, for other programs to read. Keys under
`s4jax/` hold the labels exactly.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from s4jax.data import tfexample
from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.structures import Example, Objects, Source, State
from s4jax.structures.columns import shape_column

IMAGE = "image/encoded"

_NUMERIC_COLUMNS = {name: column for name, column in vars(Objects.of()).items() if name != "shapes"}


def features(example: Example, classes: Sequence[str]) -> dict[str, Any]:
    """Every key, with its array, its bytes or its list of bytes."""
    return {IMAGE: example.image} | _labels(example) | _detection_api_objects(example, classes)


def serialise(example: Example, classes: Sequence[str]) -> bytes:
    return tfexample.serialise(features(example, classes))


def serialise_labels(example: Example) -> bytes:
    """All that an example holds besides its image."""
    return tfexample.serialise(_labels(example))


def parse(payload: bytes, place: str) -> Example:
    found = tfexample.parse(payload, place)
    columns = {
        name: np.array(found[f"s4jax/object/{name}"], blank.dtype).reshape(-1, *blank.shape[1:])
        for name, blank in _NUMERIC_COLUMNS.items()
    }
    shapes = _parse_polygons(found) | _parse_bitmaps(found)
    rows = range(len(columns["boxes"]))
    return Example(
        image=found[IMAGE][0],
        height=found["image/height"][0],
        width=found["image/width"][0],
        source=Source(
            file=found["image/filename"][0].decode(errors="surrogateescape"),
            id=found["image/source_id"][0].decode(),
            frame=found["s4jax/frame"][0],
            time=float(found["s4jax/time"][0]),
        ),
        objects=Objects(shapes=shape_column(map(shapes.get, rows)), **columns),
    )


def _labels(example: Example) -> dict[str, Any]:
    source, objects = example.source, example.objects
    return {
        "image/height": np.array(example.height),
        "image/width": np.array(example.width),
        "image/filename": source.file.encode(errors="surrogateescape"),
        "image/source_id": source.id.encode(),
        "s4jax/frame": np.array(source.frame),
        "s4jax/time": repr(float(source.time)).encode(),  # The format's floats have only 32 bits.
        **{f"s4jax/object/{name}": getattr(objects, name) for name in _NUMERIC_COLUMNS},
        **_polygons(objects),
        **_bitmaps(objects),
    }


def _detection_api_objects(example: Example, classes: Sequence[str]) -> dict[str, Any]:
    objects = example.objects
    corners = objects.boxes / np.array([example.width, example.height] * 2, np.float32)
    background = objects.states == State.HARD_NEGATIVE
    return {
        "image/object/bbox/xmin": corners[:, 0],
        "image/object/bbox/ymin": corners[:, 1],
        "image/object/bbox/xmax": corners[:, 2],
        "image/object/bbox/ymax": corners[:, 3],
        "image/object/class/label": np.where(background, 0, objects.classes + 1),
        "image/object/class/text": [classes[number].encode() for number in objects.classes],
        "image/object/is_crowd": (objects.states == State.IGNORE).astype(np.int64),
        "image/object/weight": (objects.states == State.POSITIVE).astype(np.float32),
    }


def _polygons(objects: Objects) -> dict[str, Any]:
    parts = [
        (row, part)
        for row, shape in enumerate(objects.shapes)
        if isinstance(shape, Polygons)
        for part in shape.parts
    ]
    return {
        "s4jax/polygon/object": np.array([row for row, _ in parts], np.int64),
        "s4jax/polygon/length": np.array([len(part) for _, part in parts], np.int64),
        "s4jax/polygon/points": np.concatenate([np.empty((0, 2)), *(part for _, part in parts)]),
    }


def _parse_polygons(found: tfexample.Features) -> dict[int, Polygons]:
    if not found["s4jax/polygon/object"]:
        return {}
    points = np.array(found["s4jax/polygon/points"], np.float32).reshape(-1, 2)
    parts = np.split(points, np.cumsum(found["s4jax/polygon/length"], dtype=int))[:-1]
    by_row: dict[int, list[np.ndarray]] = {}
    for row, part in zip(found["s4jax/polygon/object"], parts, strict=True):
        by_row.setdefault(row, []).append(part)
    return {row: Polygons(tuple(own)) for row, own in by_row.items()}


def _bitmaps(objects: Objects) -> dict[str, Any]:
    bitmaps = {row: shape for row, shape in enumerate(objects.shapes) if isinstance(shape, Bitmap)}
    windows = [(bitmap.x, bitmap.y, *bitmap.pixels.shape) for bitmap in bitmaps.values()]
    return {
        "s4jax/bitmap/object": np.array(list(bitmaps), np.int64),
        "s4jax/bitmap/window": np.array(windows, np.int64).reshape(-1, 4),
        "s4jax/bitmap/bits": [bitmap.compressed for bitmap in bitmaps.values()],
    }


def _parse_bitmaps(found: tfexample.Features) -> dict[int, Bitmap]:
    windows = np.reshape(found["s4jax/bitmap/window"], (-1, 4)).tolist()
    stored = zip(found["s4jax/bitmap/object"], found["s4jax/bitmap/bits"], windows, strict=True)
    return {row: Bitmap.decompress(bits, *window) for row, bits, window in stored}
