"""From a reader's listing to a data set: every entry is checked once, then read on demand."""

import array
import collections
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from s4jax.data import cleaning, images
from s4jax.data.dataset import INDEX, Dataset, Problem, fingerprint, index_row
from s4jax.data.formats.listing import Entry, Listing
from s4jax.data.prefetch import prefetch
from s4jax.data.selection import Selection
from s4jax.errors import InputError
from s4jax.structures import Example, Objects

MAX_UNREADABLE_SHARE = 0.2

_UNREADABLE = "image is unreadable: skipped"
_UNWANTED = "image has none of the required classes: left out"


class Survey:
    """One pass over a listing's usable examples. It ends in an error if they are too few."""

    def __init__(
        self,
        name: str,
        listing: Listing,
        selection: Selection,
        unlabelled: bool,
        clip_count: int = 0,
    ) -> None:
        """`clip_count` clips are used beside the listing, and each counts as a usable file."""
        kept = [] if unlabelled else selection.kept
        self.classes = tuple(listing.classes[number] for number in kept)
        self.category_ids = tuple(listing.category_ids[number] for number in kept)
        self.problems: list[Problem] = []
        """Filled when the pass ends."""
        self._name, self._listing, self._selection = name, listing, selection
        self._usable, self._clip_count = array.array("q"), clip_count

    def __iter__(self) -> Iterator[Example]:
        entries = self._listing.entries
        counts = collections.Counter({own: own.count for own in self._listing.problems})
        checked = prefetch(self._check, entries)
        progress = tqdm(checked, self._name, len(entries), leave=False, disable=None)
        for position, (example, found) in enumerate(progress):
            counts.update(found)
            if example is not None:
                self._usable.append(position)
                yield example
        # A file's name need not be valid Unicode, but what is printed and stored must be.
        self.problems += [
            Problem(own.kind, own.place.encode(errors="backslashreplace").decode(), count)
            for own, count in counts.items()
        ]
        _require_enough(self._name, len(self._usable), self._clip_count, self.problems)

    def dataset(self) -> Dataset:
        """Makes the pass, and gives the same examples to be read on demand."""
        index = np.fromiter(map(index_row, self), INDEX)
        return Dataset(
            name=self._name,
            classes=self.classes,
            category_ids=self.category_ids,
            index=index,
            fingerprint=fingerprint(index, self.classes),
            read=self._read,
            problems=tuple(self.problems),
        )

    def _check(self, entry: Entry) -> tuple[Example | None, list[Problem]]:
        """The entry's example, unless it is left out, and its problems."""
        try:
            if self.classes and entry.labels is None:
                return None, [Problem("image has no labels: left out", entry.place)]
            if not self._selection.wants(entry):
                return None, [Problem(_UNWANTED, self._name)]
            image = entry.image()
            images.check(image)
            return self._example(entry, image)
        except images.UnreadableImage as error:
            return None, [Problem(_UNREADABLE, f"{entry.place}: {error}")]

    def _read(self, row: int) -> Example:
        entry = self._listing.entries[self._usable[row]]
        return self._example(entry, entry.image())[0]

    def _example(self, entry: Entry, image: bytes) -> tuple[Example, list[Problem]]:
        header = images.header(image)
        if not self.classes or entry.labels is None:
            return Example(image, *header.size, entry.source, Objects.of()), []
        objects, mended = cleaning.clean(self._selection.withhold_scripts(entry.labels()), header)
        objects, dropped = self._selection.apply(objects)
        return Example(image, *header.size, entry.source, objects), mended + dropped


def _require_enough(
    name: str, image_count: int, clip_count: int, problems: Sequence[Problem]
) -> None:
    unreadable = [problem.place for problem in problems if problem.kind == _UNREADABLE]
    usable_count = image_count + clip_count
    total, noun = usable_count + len(unreadable), "images and clips" if clip_count else "images"
    if len(unreadable) > MAX_UNREADABLE_SHARE * total:
        raise InputError(
            f"{name}: {len(unreadable)} of {total} {noun} are unreadable, and the limit is "
            f"{MAX_UNREADABLE_SHARE:.0%}. The first is {unreadable[0]}"
        )
    if not usable_count:
        causes = "".join(f"; {kind}" for kind in dict.fromkeys(own.kind for own in problems))
        raise InputError(f"{name}: found no images to use{causes}")
