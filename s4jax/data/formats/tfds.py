"""A prepared TensorFlow Datasets folder with the features of its `coco` or `voc`."""

import functools
import re
from collections.abc import Callable

import numpy as np
from etils import epath

from s4jax import files
from s4jax.data import images
from s4jax.data.dataset import default_ids
from s4jax.data.formats import text_lines, tfrecord
from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.listing import Entry, Labels, Listing, Request
from s4jax.data.formats.tree import natural_key
from s4jax.data.tfexample import Features
from s4jax.errors import InputError
from s4jax.structures import Objects, Source, State

_INFO = "dataset_info.json"


def recognises(request: Request) -> bool:
    found = request.files
    return bool(found.matching(f"{_INFO}$") and found.matching(r"features\.json$"))


def read(request: Request) -> Listing:
    infos = request.files.matching(f"{_INFO}$")
    if len(infos) != 1:
        raise InputError(f"{request.source}: holds {len(infos)} TFDS data sets; name one's folder")
    folder = (request.files.root / infos[0]).parent
    classes = _classes(folder)
    entries = [
        Entry(
            place,
            Source(
                tfrecord.text(found, "image/filename") or place, tfrecord.text(found, "image/id")
            ),
            functools.partial(tfrecord.first, reread, "image"),
            functools.partial(_labels, reread, place, len(classes)),
        )
        for place, found, reread in tfrecord.scan(_shards(request, folder), "image")
    ]
    entries.sort(key=lambda entry: natural_key(entry.source.file))  # TFDS shuffles as it writes.
    return Listing(entries, classes, default_ids(classes))


def _classes(folder: epath.Path) -> tuple[str, ...]:
    path = folder / "objects-label.labels.txt"
    if not path.exists():
        raise InputError(f"{path}: missing; the data set needs a named `objects/label` feature")
    return tuple(tidy(line) for _, line in text_lines.read(path))


def _shards(request: Request, folder: epath.Path) -> list[epath.Path]:
    info = files.read_json(folder / _INFO)
    try:
        shards = {str(own["name"]): len(own["shardLengths"]) for own in info["splits"]}
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / _INFO}: does not list splits and their shards") from error
    split = request.choose_split({name: name for name in shards})
    names = request.files.matching(rf"-{re.escape(split)}\.tfrecord-[\dof-]+$")
    if len(names) != (expected := shards[split]):
        raise InputError(f"{folder}: holds {len(names)} of the split's {expected} TFRecord shards")
    return [request.files.root / name for name in names]


def _labels(reread: Callable[[], Features], place: str, classes: int) -> Labels:
    found = reread()
    stated = tfrecord.typed(found, "objects/bbox", float, place)
    if len(stated) % 4:
        raise InputError(f"{place}: 'objects/bbox' has {len(stated)} values, not four for each box")
    corners = np.reshape(stated, (-1, 4))[:, [1, 0, 3, 2]]
    values = functools.partial(tfrecord.column, found, count=len(corners), place=place)
    labels = values("objects/label", default=None)
    if not np.isin(labels, range(classes)).all():
        raise InputError(f"{place}: 'objects/label' is {labels}, but there are {classes} classes")
    ignored = values("objects/is_crowd", default=0) + values("objects/is_difficult", default=0)
    height, width = images.header(found["image"][0]).stored_size
    objects = Objects.of(
        corners * [width, height, width, height],
        labels,
        states=np.where(ignored, State.IGNORE, State.POSITIVE),
        areas=values("objects/area", default=np.nan),
    )
    places = [f"{place}, object {number + 1}" for number in range(len(objects))]
    return Labels(place, objects, places, on_stored_pixels=True)
