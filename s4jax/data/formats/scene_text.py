"""What the scene-text data sets share: one class, polygons, and a label file for each image."""

import functools
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from etils import epath

from s4jax.data.dataset import Problem
from s4jax.data.formats import clues
from s4jax.data.formats.listing import Labels, Listing, Request, file_entry, pair
from s4jax.data.formats.tree import is_image
from s4jax.geometry import boxes
from s4jax.geometry.shapes import Polygons
from s4jax.structures import Objects, State

CLASSES = ("text",)


def listing(
    request: Request, names: Sequence[str], read: Callable[[epath.Path], Labels]
) -> Listing:
    """The split that was asked for, of the label files `names`. Each is named after its image."""
    splits = {own: own for own in map(_split_of, names) if own}
    split = request.choose_split(splits) if splits or request.split else ""
    files = request.label_files.only(name for name in names if _split_of(name) == split)
    # Every split has an img_1.jpg, so another split's images must never stand in.
    images = list(filter(is_image, request.files.names))
    folder = request.files.only(
        [name for name in images if _split_of(name) == split]
        or [name for name in images if not split or not _split_of(name)]
    )
    paths = pair(folder, {_image_name(own): files.root / own for own in files.names})
    readers = {name: functools.partial(read, path) for name, path in paths.items()}
    entries = [file_entry(folder, name, readers.get(name)) for name in folder.names]
    problems = tuple(
        Problem("label file is in no split's folder: left out", str(request.label_files.root / own))
        for own in names
        if split and not _split_of(own)
    )
    return Listing(entries, CLASSES, (1,), problems)


def words(corners: Sequence[np.ndarray], ignored: Sequence[bool], **columns: Any) -> Objects:
    polygons = [np.array(own, np.float32, order="C") for own in corners]
    return Objects.of(
        [boxes.enclose(own) for own in polygons],
        shapes=[Polygons((own,)) for own in polygons],
        states=np.where(ignored, State.IGNORE, State.POSITIVE),
        **columns,
    )


def _image_name(label: str) -> str:
    return clues.image_name(re.sub(r"(^|/)(poly_)?gt_", r"\1", label))


def _split_of(name: str) -> str:
    """The downloads' folders have it in their names: `ch4_training_images`, but not `festival`."""
    match = re.search("(?<![a-zA-Z])(?i:train|val|test)|Train|Val|Test", posixpath.dirname(name))
    return match[0].lower() if match else ""
