"""What a data set holds, for people and for scripts."""

import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from s4jax.config import ModelConfig
from s4jax.data.anchor_fit import AnchorFit
from s4jax.data.dataset import Dataset, Problem
from s4jax.geometry import boxes
from s4jax.structures import Example, Objects, State

_PERCENTILES = (5, 25, 50, 75, 95)
_PLACES_SHOWN = 5


@dataclass(frozen=True)
class Summary:
    images: int
    objects: int
    """Positives only."""
    ignored: int
    hard_negatives: int
    classes: dict[str, int]
    """Positives by class."""
    box_sizes: dict[str, float]
    """Percentiles of the square root of a positive's box area, in pixels."""
    anchors: AnchorFit | None
    """None without a model to compare with, or without positives."""
    problems: tuple[Problem, ...]

    def __str__(self) -> str:
        lines = [
            f"{self.images:,} images, {self.objects:,} objects, {self.ignored:,} ignored, "
            f"{self.hard_negatives:,} hard negatives{'' if self.classes else ' (unlabelled)'}"
        ]
        width = max(map(len, self.classes), default=0)
        lines += [f"  {name:<{width}} {count:>9,}" for name, count in self.classes.items()]
        if self.box_sizes:
            sizes = ", ".join(f"{name} {size:.0f}" for name, size in self.box_sizes.items())
            lines.append(f"box size in pixels: {sizes}")
        if self.anchors:
            lines.append(str(self.anchors))
        return "\n".join(lines + describe(self.problems))


class Tally:
    """Counts objects as they go by. Of each positive it keeps only the width and height."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._states = np.zeros(len(State), int)
        self._classes = np.zeros(len(classes), int)
        self._sides = array.array("f")

    def add(self, objects: Objects) -> None:
        positive = objects.states == State.POSITIVE
        self._states += np.bincount(objects.states, minlength=len(self._states))
        self._classes += np.bincount(objects.classes[positive], minlength=len(self._classes))
        self._sides.extend(boxes.sizes(objects.boxes[positive]).ravel().tolist())

    def watch(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            self.add(example.objects)
            yield example

    def summary(self, dataset: Dataset, model: ModelConfig | None = None) -> Summary:
        """Of the data set whose objects have all gone by, in order."""
        sides = np.frombuffer(self._sides, np.float32).reshape(-1, 2)
        return Summary(
            images=len(dataset),
            objects=int(self._states[State.POSITIVE]),
            ignored=int(self._states[State.IGNORE]),
            hard_negatives=int(self._states[State.HARD_NEGATIVE]),
            classes=dict(zip(dataset.classes, self._classes.tolist(), strict=True)),
            box_sizes=_percentiles(np.sqrt(sides.prod(axis=1))) if len(sides) else {},
            anchors=AnchorFit.of(sides, dataset.index, model) if model and len(sides) else None,
            problems=dataset.problems,
        )


def summarise(dataset: Dataset, model: ModelConfig | None = None) -> Summary:
    """Given a model, it also says how the positives fit that model's anchors."""
    tally = Tally(dataset.classes)
    for row in np.flatnonzero(dataset.index["objects"]):
        tally.add(dataset.read(int(row)).objects)
    return tally.summary(dataset, model)


def _percentiles(sizes: np.ndarray) -> dict[str, float]:
    values = np.percentile(sizes.astype(float), _PERCENTILES, overwrite_input=True).tolist()
    return {f"p{p}": round(value, 1) for p, value in zip(_PERCENTILES, values, strict=True)}


def outline(dataset: Dataset) -> str:
    """What can be said without reading any record."""
    objects = dataset.index["positives"].sum()
    return f"{len(dataset)} images, {objects} objects, {len(dataset.classes)} classes"


def describe(problems: Iterable[Problem]) -> list[str]:
    """Lines that count each kind of problem and give its first few places."""
    by_kind: dict[str, list[Problem]] = {}
    for problem in problems:
        by_kind.setdefault(problem.kind, []).append(problem)
    lines = []
    for kind, found in by_kind.items():
        lines.append(f"{sum(problem.count for problem in found):,} x {kind}")
        lines += [
            f"  {problem.place}" + (f" ({problem.count:,})" if problem.count > 1 else "")
            for problem in found[:_PLACES_SHOWN]
        ]
        if len(found) > _PLACES_SHOWN:
            lines.append(f"  and {len(found) - _PLACES_SHOWN:,} more; `inspect --json` lists all")
    return lines
