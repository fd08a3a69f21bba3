"""Maps the categories of a results file to classes."""

import collections
import dataclasses
import difflib
import logging
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from etils import epath

from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.coco_file import blame, read_lists
from s4jax.errors import InputError
from s4jax.evaluation.results import lookup
from s4jax.structures import Detections

_log = logging.getLogger(__name__)

_MISSPELLING_SIMILARITY = 0.8
_MAX_LISTED_ITEMS = 10


class Category(NamedTuple):
    """A result's category as its file specifies it: an id, a name or both."""

    id: int | None
    name: str | None = None


@dataclasses.dataclass(frozen=True)
class UnmappedResults:
    """Detections whose `classes` are indices into `categories`."""

    path: epath.Path
    detections: list[Detections]
    categories: Sequence[Category]
    locations: Sequence[str]
    """Where each category first occurs, for error messages."""
    declared_names: Mapping[int, str] = dataclasses.field(default_factory=dict)
    """The file's own category table, if it has one."""
    first_ids: tuple[int, ...] = (1, 0)
    """The ids at which this format's numbering may start."""

    @property
    def unnamed_ids(self) -> list[int]:
        return sorted(id for id, name in self.categories if name is None and id is not None)


class CategoryIndex:
    """Assigns consecutive indices to the categories that a reader encounters."""

    def __init__(self) -> None:
        self._indices: dict[Category, int] = {}
        self._locations: list[str] = []

    def add(self, category: Category, location: str) -> int:
        if category not in self._indices:
            self._indices[category] = len(self._locations)
            self._locations.append(location)
        return self._indices[category]

    def build_results(self, path: epath.Path, detections: list[Detections]) -> UnmappedResults:
        return UnmappedResults(path, detections, list(self._indices), self._locations)


def parse_categories(text: str) -> dict[int, str]:
    """Parses `--categories`: the path of a COCO file, or `ID=NAME,...`.

    A name without an id takes the previous id plus 1, as in `0=car,chair,dog`.
    """
    if text.lower().endswith(".json"):
        with blame(text):
            return parse_category_table(read_lists(epath.Path(text))["categories"])
    names: dict[int, str] = {}
    category_id = None
    for item in text.split(","):
        if match := re.fullmatch(r"\s*(-?\d{1,18})\s*=(.*)", item):
            category_id, item = int(match[1]), match[2]
        elif category_id is not None:
            category_id += 1
        if category_id is None or category_id in names or not tidy(item):
            raise InputError(
                f"--categories={text}: expected ID=NAME,... with distinct ids, such as "
                "3=car,62=chair or 0=car,chair,dog, or the path of a COCO JSON file."
            )
        names[category_id] = tidy(item)
    return names


def parse_category_table(table: Sequence[Mapping]) -> dict[int, str]:
    """Returns the names by id of a COCO file's `categories` list."""
    return {int(lookup.plain_id(row["id"])): tidy(str(row["name"])) for row in table}


def format_categories(names: Mapping[int, str]) -> str:
    """Returns the `--categories` flag that specifies `names`."""
    items = (name if id - 1 in names else f"{id}={name}" for id, name in sorted(names.items()))
    return f"--categories={','.join(items)}"


def format_list(items: Sequence[object]) -> str:
    suffix = ", ..." if len(items) > _MAX_LISTED_ITEMS else ""
    return ", ".join(map(str, items[:_MAX_LISTED_ITEMS])) + suffix


def apply_classes(
    results: UnmappedResults,
    classes: Sequence[str],
    names_by_id: Mapping[int, str],
    overrides_names: bool,
    is_strict: bool,
) -> list[Detections]:
    """Renumbers the detections by `classes`, and drops and reports those of other categories.

    Args:
        names_by_id: Names for the categories that have none in the file.
        overrides_names: Whether `names_by_id` also replaces the file's names.
        is_strict: Whether dropping detections is an error if the detector lacks one of `classes`.
            Otherwise it is one only if nothing remains, or the names suggest a misspelling.
    """
    names = [
        tidy(names_by_id[id])
        if id is not None and id in names_by_id and (overrides_names or not name)
        else name
        for id, name in results.categories
    ]
    known_names = {*names, *results.declared_names.values()}
    if overrides_names:
        known_names.update(map(tidy, names_by_id.values()))
    class_indices = {tidy(name): index for index, name in enumerate(classes)}
    indices = np.array([class_indices.get(name or "", -1) for name in names], np.int32)
    dropped = np.flatnonzero(indices < 0)
    if not len(dropped):
        return [table.replace(classes=indices[table.classes]) for table in results.detections]

    labels = [
        name or f"id {category.id}"
        for name, category in zip(names, results.categories, strict=True)
    ]
    missing = [name for name in class_indices if name not in known_names]
    dropped_labels = [labels[index] for index in dropped]
    is_suspicious = len(dropped) == len(names) or _has_similar_name(missing, dropped_labels)
    if missing and (is_strict or is_suspicious):
        raise InputError(
            f"{results.locations[dropped[0]]}: there is no class {dropped_labels[0]!r}, only "
            f"{format_list(classes)}, and no category of the results is named "
            f"{format_list(missing)}. Give each class its category id with --categories=ID=NAME,..."
        )
    counts = np.bincount(np.concatenate([table.classes for table in results.detections]))
    dropped_counts: collections.Counter[str] = collections.Counter()
    for index in dropped:
        dropped_counts[labels[index]] += int(counts[index])
    _log.warning(
        "%s: detections of other classes are dropped, %d in total: %s",
        *(results.path, dropped_counts.total()),
        ", ".join(f"{label} ({count})" for label, count in dropped_counts.most_common()),
    )
    tables = (table.replace(classes=indices[table.classes]) for table in results.detections)
    return [table[table.classes >= 0] for table in tables]


def _has_similar_name(names: Sequence[str], candidates: Sequence[str]) -> bool:
    folded = [candidate.casefold() for candidate in candidates]
    return any(
        difflib.get_close_matches(name.casefold(), folded, cutoff=_MISSPELLING_SIMILARITY)
        for name in names
    )
