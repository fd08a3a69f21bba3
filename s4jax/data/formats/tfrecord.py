"""TFRecords as the TF Object Detection API writes them."""

import functools
import re
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from etils import epath

from s4jax.data import images, tfexample, tfrecord
from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.listing import Entry, Labels, Listing, Request
from s4jax.data.tfexample import Features
from s4jax.errors import InputError
from s4jax.geometry.shapes import Bitmap
from s4jax.structures import Objects, Source, State

_SUFFIX = r"[._](tf)?records?(-\d+(-of-\d+)?)?$"
_CORNERS = [f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]


def recognises(request: Request) -> bool:
    return request.labels is None and bool(request.files.matching(_SUFFIX))


def read(request: Request) -> Listing:
    splits: dict[str, list[epath.Path]] = {}
    for name in request.files.matching(_SUFFIX) or request.files.names:
        split = re.sub(rf"(-\d+-of-\d+)?{_SUFFIX}", "", name, flags=re.IGNORECASE)
        splits.setdefault(split, []).append(request.files.root / name)
    ids: dict[str, int] = {}
    classes: list[str] = []  # Known once every record is scanned, before any label is read.
    entries = []
    for place, found, reread in scan(request.choose_split(splits), "image/encoded"):
        names = _class_names(found, place)
        ids |= zip(names, typed(found, "image/object/class/label", int, place), strict=False)
        ids |= {name: len(ids) + n for n, name in enumerate(sorted({*names} - {*ids}), start=1)}
        source = Source(text(found, "image/filename") or place, text(found, "image/source_id"))
        image = functools.partial(first, reread, "image/encoded")
        labels = functools.partial(_labels, reread, place, classes)
        entries.append(Entry(place, source, image, labels))
    classes += sorted(ids, key=ids.__getitem__)
    return Listing(entries, tuple(classes), tuple(ids[name] for name in classes))


def scan(
    paths: Iterable[epath.Path], image_key: str
) -> Iterator[tuple[str, Features, Callable[[], Features]]]:
    """Each record's place, its features, and a function that reads them again."""
    for path in paths:
        for offset, payload in tfrecord.scan(path):
            place = tfrecord.place(path, offset)
            found = tfexample.parse(payload, place)
            if not typed(found, image_key, bytes, place):
                raise InputError(f"{place}: has no {image_key!r}, only {', '.join(sorted(found))}")
            yield place, found, functools.partial(_reread, path, offset)


def first(reread: Callable[[], Features], key: str) -> bytes:
    return reread()[key][0]


def text(found: Features, key: str) -> str:
    """A feature that holds one string or integer; empty if it is absent."""
    (value, *_) = found.get(key) or [b""]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def typed(found: Features, key: str, kind: type | types.UnionType, place: str) -> list[Any]:
    """A feature's values, which must be of this kind; none if it is absent."""
    values = found.get(key, [])
    if values and not isinstance(values[0], kind):
        raise InputError(f"{place}: {key!r} cannot hold {type(values[0]).__name__} values")
    return values


def column(found: Features, key: str, count: int, place: str, default: float | None) -> np.ndarray:
    """A feature with a number for each object. Only one with a default may be absent."""
    values = typed(found, key, int | float, place) or ([] if default is None else [default] * count)
    if len(values) != count:
        raise InputError(f"{place}: {key!r} has {len(values)} values for {count} objects")
    return np.array(values)


def _reread(path: epath.Path, offset: int) -> Features:
    return tfexample.parse(tfrecord.read_at(path, offset), tfrecord.place(path, offset))


def _class_names(found: Features, place: str) -> list[str]:
    """Records that hold no names get their numbers for names."""
    texts = typed(found, "image/object/class/text", bytes, place)
    names = [tidy(name.decode(errors="replace")) for name in texts]
    return names or [str(label) for label in found.get("image/object/class/label", [])]


def _labels(reread: Callable[[], Features], place: str, classes: list[str]) -> Labels:
    found = reread()
    names = _class_names(found, place)
    values = functools.partial(column, found, count=len(names), place=place)
    height, width = images.header(found["image/encoded"][0]).stored_size
    corners = np.stack([values(key, default=None) for key in _CORNERS], axis=1)
    ignored = (
        (values("image/object/is_crowd", default=0) != 0)
        | (values("image/object/difficult", default=0) != 0)
        | (values("image/object/group_of", default=0) != 0)
        | (values("image/object/weight", default=1) == 0)
    )
    masks = typed(found, "image/object/mask", bytes, place) or [None] * len(names)
    if len(masks) != len(names):
        raise InputError(f"{place}: 'image/object/mask' must hold one PNG for each object")
    objects = Objects.of(
        corners * [width, height, width, height],
        [classes.index(name) for name in names],
        states=np.where(ignored, State.IGNORE, State.POSITIVE),
        areas=values("image/object/area", default=np.nan),
        shapes=[_bitmap(mask) if mask else None for mask in masks],
    )
    places = [f"{place}, object {number + 1}" for number in range(len(names))]
    return Labels(place, objects, places, on_stored_pixels=True)


def _bitmap(png: bytes) -> Bitmap:
    images.header(png)  # Refuses too many pixels before they are decoded.
    return Bitmap.crop(images.decode(png).max(axis=-1))
