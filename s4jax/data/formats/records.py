"""Our own records, as the source of other records."""

import functools

from s4jax.data import records
from s4jax.data.dataset import Dataset
from s4jax.data.formats.lazy import Mapped
from s4jax.data.formats.listing import Entry, Labels, Listing, Request


def recognises(request: Request) -> bool:
    return request.labels is None and records.is_records(request.source)


def read(request: Request) -> Listing:
    if request.split is not None:
        request.choose_split({})
    dataset = records.read(request.source)
    entries = Mapped(functools.partial(_entry, dataset), range(len(dataset)))
    return Listing(entries, dataset.classes, dataset.category_ids)


def _entry(dataset: Dataset, row: int) -> Entry:
    example = dataset.read(row)
    place = f"{dataset.name}, {example.source.file}"
    labels = Labels(place, example.objects, [place] * len(example.objects))
    return Entry(place, example.source, lambda: example.image, lambda: labels)
