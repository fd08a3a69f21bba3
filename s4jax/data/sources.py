"""Opens and imports data sets, whatever their format."""

import bisect
import dataclasses
import itertools
import logging
from collections.abc import Sequence

import numpy as np
from etils import epath

from s4jax.data import record_files, records
from s4jax.data.dataset import Dataset, fingerprint
from s4jax.data.formats import recognition
from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.listing import Request
from s4jax.data.loading import Survey
from s4jax.data.selection import Selection
from s4jax.data.summary import Summary, Tally, describe
from s4jax.errors import InputError
from s4jax.structures import Example, Objects

_log = logging.getLogger(__name__)


def open_data(path: epath.PathLike, *, unlabelled: bool = False) -> Dataset:
    """Opens a records directory, or a raw data set that needs no flags.

    With `unlabelled`, labels are hidden, and a directory yields all its images.
    """
    path = epath.Path(path)
    if records.is_records(path):
        dataset = records.read(path)
        return _without_labels(dataset) if unlabelled and dataset.classes else dataset
    listing = recognition.read(Request(path), unlabelled=unlabelled)
    dataset = Survey(str(path), listing, Selection.of(str(path), listing), unlabelled).dataset()
    if dataset.problems:
        _log.warning("%s:\n%s", path, "\n".join(describe(dataset.problems)))
    return dataset


def import_data(
    source: epath.PathLike,
    out: epath.PathLike,
    *,
    labels: epath.PathLike | None = None,
    split: str | None = None,
    classes: Sequence[str] | None = None,
    unlabelled: bool = False,
    format: str | None = None,
    only_with: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    rows: slice | None = None,
    frame_size: tuple[float, float] | None = None,
) -> Summary:
    """Converts a data set to records. If `out` already holds just these, nothing is written.

    Args:
        source: A data set's folder or file, or the images that `labels` describes.
        out: The records folder to make.
        labels: The label file or folder, if it lies apart from the images.
        split: The part to take, of a data set that has several.
        classes: The classes to keep, in this order. Other objects become background.
        unlabelled: Keeps only the images: all of them, unless `labels` or `split` selects some.
        format: A name in `recognition.FORMATS`, for when the format is not recognised.
        only_with: Keeps only the images that hold one of these classes or scripts.
        ignore: Classes or scripts whose objects become regions to ignore.
        rows: The images to take, by position, before any is left out for another reason.
        frame_size: The height and width that a video's labels refer to, if it was resized since.
    """
    out, name = epath.Path(out), str(source)
    record_files.require_owned(out)  # Fails before the labels are parsed.
    label_path = None if labels is None else epath.Path(labels)
    request = Request(epath.Path(source), label_path, split, rows or slice(None), frame_size)
    listing = recognition.read(request, format, unlabelled=unlabelled and not only_with)
    selection = Selection.of(
        name, listing, *([*map(tidy, x or ())] for x in (classes, only_with, ignore))
    )
    survey = Survey(name, listing, selection, unlabelled)
    tally = Tally(survey.classes)  # Counting during the write reads each image only once.
    origin = {"source": name, "labels": labels and str(labels), "split": split}
    written = records.write(
        out, tally.watch(survey), survey.classes, survey.category_ids, origin, survey.problems
    )
    return tally.summary(written)


def with_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    """Renumbers the data set's classes, by name, to a model's list."""
    classes = tuple(classes)
    if classes == dataset.classes:
        return dataset
    if unknown := [name for name in dataset.classes if name not in classes]:
        raise InputError(
            f"{dataset.name}: has classes that the model lacks: {', '.join(unknown)}. "
            f"Import it with --classes naming only the model's: {', '.join(classes)}"
        )
    numbers = np.array([classes.index(name) for name in dataset.classes], np.int32)
    ids = dict(zip(dataset.classes, dataset.category_ids, strict=True))
    unused_ids = itertools.count(max(dataset.category_ids, default=0) + 1)

    def read(row: int) -> Example:
        example = dataset.read(row)
        objects = example.objects.replace(classes=numbers[example.objects.classes])
        return dataclasses.replace(example, objects=objects)

    return dataclasses.replace(
        dataset,
        classes=classes,
        category_ids=tuple(ids[name] if name in ids else next(unused_ids) for name in classes),
        fingerprint=fingerprint(dataset.index, dataset.classes + classes),
        read=read,
    )


def join(datasets: Sequence[Dataset]) -> Dataset:
    """One after another, with the first one's numbering of the classes."""
    first = datasets[0]
    for other in datasets:
        if sorted(other.classes) != sorted(first.classes):
            raise InputError(
                f"{first.name} has the classes {', '.join(first.classes)}, and {other.name} has "
                f"{', '.join(other.classes)}. Import both with the same --classes."
            )
    if len(datasets) == 1:
        return first
    parts = [with_classes(each, first.classes) for each in datasets]
    starts = [0, *itertools.accumulate(map(len, parts))]

    def read(row: int) -> Example:
        part = bisect.bisect(starts, row) - 1
        return parts[part].read(row - starts[part])

    index = np.concatenate([part.index for part in parts])
    return dataclasses.replace(
        first,
        name=" with ".join(part.name for part in parts),
        index=index,
        fingerprint=fingerprint(index, [part.fingerprint for part in parts]),
        read=read,
        problems=tuple(problem for part in parts for problem in part.problems),
    )


def _without_labels(dataset: Dataset) -> Dataset:
    index = dataset.index.copy()
    index[["objects", "positives", "shaped"]] = 0
    return dataclasses.replace(
        dataset,
        classes=(),
        category_ids=(),
        index=index,
        fingerprint=fingerprint(index, ()),
        read=lambda row: dataclasses.replace(dataset.read(row), objects=Objects.of()),
    )
