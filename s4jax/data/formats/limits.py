"""How large labels may be. Past these sizes a file is a mistake, and would only exhaust memory."""

from etils import epath

from s4jax import files
from s4jax.data.formats.listing import Labels
from s4jax.errors import InputError, is_transient
from s4jax.geometry.shapes import Polygons

MAX_SMALL_FILE = 10**7
"""Bytes in one image's labels, or in a list of classes."""
MAX_LARGE_FILE = 10**9
"""Bytes in the labels of a whole clip or data set, or in a list of images."""
MAX_OBJECTS = 100_000
MAX_POINTS = 100_000


def read_bytes(path: epath.Path, limit: int) -> bytes:
    try:
        if files.size(path) > limit:
            raise InputError(f"{path}: is past the limit of {limit // 10**6:,} MB for such a file")
        return path.read_bytes()
    except OSError as error:
        if is_transient(error):
            raise
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def check(labels: Labels) -> Labels:
    if len(labels.objects) > MAX_OBJECTS:
        raise InputError(f"{labels.place}: is past the limit of {MAX_OBJECTS:,} objects an image")
    for place, shape in zip(labels.places, labels.objects.shapes, strict=True):
        if isinstance(shape, Polygons) and sum(map(len, shape.parts)) > MAX_POINTS:
            raise InputError(f"{place}: is past the limit of {MAX_POINTS:,} points an outline")
    return labels
