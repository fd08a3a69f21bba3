"""Which reader a data set gets."""

import dataclasses
import re
from typing import Protocol

from etils import epath

from s4jax.data.dataset import Problem
from s4jax.data.formats import (
    clues,
    coco,
    cvat,
    folder,
    footage,
    icdar,
    icdar_video,
    limits,
    mlt,
    mot,
    records,
    td500,
    tfds,
    tfrecord,
    total_text,
    unlisted_images,
    unsupported_formats,
    voc,
    yolo,
)
from s4jax.data.formats.lazy import Mapped
from s4jax.data.formats.listing import Entry, Listing, Request, SplitRequiredError
from s4jax.data.formats.tree import is_image
from s4jax.errors import InputError

_JSON_SAMPLE = 10
_EVALUATION_SPLIT = re.compile(r"(?i)(?<![a-z])(val|valid|validation|test|testing)(?![a-z])")


class Format(Protocol):
    """A module in this package."""

    def recognises(self, request: Request) -> bool: ...

    def read(self, request: Request) -> Listing: ...


# The first to recognise a data set reads it, so the more particular come first.
FORMATS: dict[str, Format] = {
    "records": records,
    "tfds": tfds,
    "coco": coco,
    "cvat": cvat,
    "icdar_video": icdar_video,
    "voc": voc,
    "mlt": mlt,
    "icdar": icdar,
    "td500": td500,
    "mot": mot,
    "total_text": total_text,
    "yolo": yolo,
    "tfrecord": tfrecord,
    "video": footage,
    "folder": folder,
}


def read(request: Request, name: str | None = None, *, unlabelled: bool = False) -> Listing:
    """Lists the requested rows.

    Args:
        request: The source, and the part of it to list.
        name: A key of `FORMATS`. By default, the format is detected.
        unlabelled: The labels will not be used. Unless `request` selects a split or a label file,
            every image under the source is listed.
    """
    if request.frame_size and min(request.frame_size) <= 0:
        raise InputError("--frame_size must be positive")
    if name is None and records.recognises(request):
        name = "records"
    is_whole_directory = (
        name not in ("records", "video")
        and request.labels is None
        and request.split is None
        and request.source.is_dir()
        and any(map(is_image, request.files.names))
    )
    if is_whole_directory and unlabelled:
        listing = _list_all_images(request, name)
    else:
        listing = _read_format(request, name, unlabelled)
        if is_whole_directory:
            listing = unlisted_images.report_unlisted(request.files, listing)
    problems = listing.problems
    if name != "records":
        problems += unlisted_images.report_converted_originals(request.files)
    entries = Mapped(_limited, listing.entries[request.rows])
    return dataclasses.replace(listing, entries=entries, problems=problems)


def _list_all_images(request: Request, name: str | None) -> Listing:
    """Lists every image, with the label file's order and ids if that file covers them all."""
    if request.rows != slice(None):  # `rows` index the completed listing, not the reader's.
        request = dataclasses.replace(request, rows=slice(None))
    try:
        listing = _read_format(request, name, unlabelled=True)
    except InputError as error:
        # A pool must not absorb an evaluation split because --split was forgotten.
        has_evaluation_split = isinstance(error, SplitRequiredError) and any(
            map(_EVALUATION_SPLIT.search, error.split_names)
        )
        if has_evaluation_split or name is not None or request.frame_size:
            raise
        listing = folder.read(request)
        problem = Problem("labels cannot be read: all images are used", str(error))
        return dataclasses.replace(listing, problems=(problem, *listing.problems))
    return unlisted_images.include_unlisted(request.files, listing)


def _read_format(request: Request, name: str | None, unlabelled: bool) -> Listing:
    format = choose(request, name)
    if format is folder and name is None and (labels := _coco_by_content(request)):
        format, request = coco, dataclasses.replace(request, labels=labels)
    if name is None and format in (icdar, total_text, yolo):
        unsupported_formats.reject_text_labels(request)
    if name is None and format in (folder, footage) and not unlabelled:
        unsupported_formats.reject_unread_labels(request)
    if request.frame_size and format not in (icdar_video, mot):
        raise InputError(f"{request.source}: --frame_size is only for mot and icdar_video labels")
    try:
        return format.read(request)
    except InputError:
        if format is footage:  # The images may be inside an unsupported container.
            unsupported_formats.reject_containers(request)
        raise


def choose(request: Request, name: str | None = None) -> Format:
    """The format called `name`, or else the one that the files are in."""
    known = ", ".join(FORMATS)
    if name is not None:
        if name not in FORMATS:
            raise InputError(f"there is no format {name!r}; the formats are {known}")
        return FORMATS[name]
    for format in FORMATS.values():
        if format.recognises(request):
            return format
    unsupported_formats.reject_unread_labels(request)
    raise InputError(f"{request.labels}: cannot tell the labels' format; --format takes {known}")


def _coco_by_content(request: Request) -> epath.Path | None:
    """What `--labels` should have named, where COCO files have names such as `result.json`."""
    names = request.files.matching(r"\.json$")[:_JSON_SAMPLE]
    pattern = unsupported_formats.COCO_PATTERN
    found = [name for name in names if clues.any_holds(request, [name], pattern)]
    if len(found) == 1:
        return request.files.root / found[0]
    return request.source if found else None


def _limited(entry: Entry) -> Entry:
    if (labels := entry.labels) is None:
        return entry
    return dataclasses.replace(entry, labels=lambda: limits.check(labels()))
