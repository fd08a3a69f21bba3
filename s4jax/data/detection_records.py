"""Labels and detections without their image, as TFRecords: for a cache, or for another host."""

import dataclasses
from collections.abc import Sequence

from s4jax.data import schema, tfrecord
from s4jax.structures import Detections, Example, Objects, Source


def record(
    source: Source, size: tuple[int, int], table: Objects | Detections, classes: Sequence[str]
) -> bytes:
    objects = table if isinstance(table, Objects) else Objects.of(**vars(table))
    return tfrecord.frame(schema.serialise(Example(b"", *size, source, objects), classes))


def detections(parsed: Example) -> Detections:
    names = (column.name for column in dataclasses.fields(Detections))
    return Detections(**{name: getattr(parsed.objects, name) for name in names})
