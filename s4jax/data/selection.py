"""Which of a data set's images, classes and scripts an import keeps."""

import dataclasses
import difflib
from collections.abc import Sequence

import numpy as np

from s4jax.data.dataset import Problem
from s4jax.data.formats.listing import Entry, Labels, Listing
from s4jax.errors import InputError
from s4jax.structures import Objects, State


@dataclasses.dataclass(frozen=True)
class Selection:
    """Holds classes as their positions in `names`."""

    names: Sequence[str]
    kept: Sequence[int]
    required: Sequence[int]
    ignored: Sequence[int]
    required_scripts: frozenset[str]
    ignored_scripts: frozenset[str]

    @classmethod
    def of(
        cls,
        place: str,
        listing: Listing,
        classes: Sequence[str] | None = None,
        only_with: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
    ) -> "Selection":
        names, scripts = listing.classes, frozenset(listing.scripts)
        for name in classes or ():
            _require_known(name, names, (), place)
        for name in (*(only_with or ()), *(ignore or ())):
            _require_known(name, names, listing.scripts, place)

        def positions(wanted: Sequence[str] | None) -> list[int]:
            return [names.index(name) for name in dict.fromkeys(wanted or ()) if name in names]

        return cls(
            names,
            positions(classes or names),
            positions(only_with),
            positions(ignore),
            scripts.intersection(only_with or ()),
            scripts.intersection(ignore or ()),
        )

    def wants(self, entry: Entry) -> bool:
        """Whether the image holds a required class or script, if any is required."""
        if not self.required and not self.required_scripts:
            return True
        if entry.labels is None:
            return False
        labels = entry.labels()
        present = labels.objects.classes[labels.objects.states != State.HARD_NEGATIVE]
        has_class = bool(np.isin(present, self.required).any())
        return has_class or not self.required_scripts.isdisjoint(labels.scripts)

    def withhold_scripts(self, labels: Labels) -> Labels:
        """Turns words in an ignored script into regions to ignore."""
        if not self.ignored_scripts:
            return labels
        states = labels.objects.states.copy()
        states[np.flatnonzero([own in self.ignored_scripts for own in labels.scripts])] = (
            State.IGNORE
        )
        return dataclasses.replace(labels, objects=labels.objects.replace(states=states))

    def apply(self, objects: Objects) -> tuple[Objects, list[Problem]]:
        """Renumbers the kept classes and drops the rest."""
        if not self.ignored and self.kept == list(range(len(self.names))):
            return objects, []
        numbers = np.full(len(self.names), -1, np.int32)
        numbers[self.ignored] = 0  # An ignored region needs a class, even if its own is not kept.
        numbers[self.kept] = range(len(self.kept))
        classes = numbers[objects.classes]
        states = np.where(np.isin(objects.classes, self.ignored), State.IGNORE, objects.states)
        problems = [
            Problem("object of a class that was not asked for: now background", self.names[number])
            for number in objects.classes[classes < 0]
        ]
        selected = objects.replace(classes=classes, states=states.astype(np.int32))
        return selected[classes >= 0], problems


def _require_known(name: str, classes: Sequence[str], scripts: Sequence[str], place: str) -> None:
    known = [*classes, *scripts]
    if name not in known:
        nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)
        hint = f"the nearest is {nearest[0]!r}" if nearest else "it has no labels"
        kind = "class or script" if scripts else "class"
        raise InputError(f"{place}: has no {kind} {name!r}; {hint}")
