"""What a round mined, for its report: counts, and a few pictures of each kind of label."""

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from etils import epath

from s4jax.config import GenerationConfig
from s4jax.data import images, records
from s4jax.data.augment import GREY
from s4jax.data.dataset import Dataset
from s4jax.data.frames import Frame
from s4jax.data.pools import Pool, Videos
from s4jax.data.prefetch import prefetch
from s4jax.data.summary import describe
from s4jax.geometry import affine
from s4jax.mining.generated import motion
from s4jax.report import pictures
from s4jax.report.findings import Mining, Strip
from s4jax.selftrain import stored
from s4jax.structures import Example, Objects, Origin, Source, State

_COUNTED = 2000  # Images. Their labels lie beside their pixels, so counting all would read all.
_SHOWN, _CLOSE_UPS, _SIDE = 4, 6, 320


class _Labels(NamedTuple):
    """Some labels of one mined image."""

    row: int
    source: Source
    objects: Objects


def keep(mined: Dataset, pool: Pool, generation: GenerationConfig, folder: epath.Path) -> None:
    """Stores the findings in the round's folder. Every host calls it."""
    stored.keep(folder, Mining, lambda: _Exhibits(mined, pool, generation).findings())


@dataclasses.dataclass(frozen=True)
class _Exhibits:
    mined: Dataset
    pool: Pool
    generation: GenerationConfig

    def findings(self) -> Mining:
        mined = self.mined
        counted = list(prefetch(self._labels, _spread(range(len(mined)), _COUNTED)))
        every = Objects.join([Objects.of(), *(each.objects for each in counted)])
        kinds = collections.Counter(zip(every.states.tolist(), every.origins.tolist(), strict=True))
        positives = every.classes[every.states == State.POSITIVE]
        by_class = np.bincount(positives, minlength=len(mined.classes)).tolist()
        found = _having(
            counted, lambda x: (x.states == State.POSITIVE) & (x.origins == Origin.TRACKER)
        )
        dropped = _having(counted, lambda x: x.states == State.HARD_NEGATIVE)
        doubted = _spread(_having(counted, lambda x: x.states == State.IGNORE), _SHOWN)
        others = [each for each in counted if all(each.row != shown.row for shown in doubted)]
        return Mining(
            miner=(records.provenance(mined.name) or {}).get("miner", {"name": ""}),
            images=len(mined),
            counted=len(counted),
            counts=[
                (pictures.words(State(state)), pictures.words(Origin(origin)), count)
                for (state, origin), count in sorted(kinds.items())
            ],
            positives=dict(zip(mined.classes, by_class, strict=True)),
            problems=describe(mined.problems),
            samples=[self._whole(each) for each in _spread(others, _SHOWN)],
            hard_positives=[self._with_neighbours(each) for each in _earliest(found)[:_SHOWN]],
            hard_negatives=[self._hard_negative(each) for each in _spread(dropped, _CLOSE_UPS)],
            safe_zones=[self._whole(each) for each in doubted],
        )

    def _labels(self, row: int) -> _Labels:
        example = self.mined.read(row)
        no_shapes = np.full(len(example.objects), None)  # Thousands of masks would fill memory.
        return _Labels(row, example.source, example.objects.replace(shapes=no_shapes))

    def _whole(self, labels: _Labels) -> Strip:
        example = self.mined.read(labels.row)
        pixels, objects = images.decode(example.image), example.objects
        jpeg = pictures.thumbnail(pixels, objects, self.mined.classes, _SIDE)
        return Strip(str(example.source), [(jpeg, ", ".join(pictures.tally(objects)))])

    def _hard_negative(self, labels: _Labels) -> Strip:
        pixels, objects = images.decode(self.mined.read(labels.row).image), labels.objects
        jpeg = pictures.close_up(pixels, objects.boxes[0], State.HARD_NEGATIVE)
        caption = f"{self.mined.classes[objects.classes[0]]} {objects.scores[0]:.2f}"
        return Strip(str(labels.source), [(jpeg, caption)])

    def _with_neighbours(self, labels: _Labels) -> Strip:
        example, objects = self.mined.read(labels.row), labels.objects
        boxes = {int(frame): box for frame, *box in objects.neighbours[0] if np.isfinite(frame)}
        shown = [
            (pictures.close_up(pixels, np.array(boxes[n]), State.POSITIVE), f"Frame {n}: found")
            for n, pixels in self._frames(example, sorted(boxes)).items()
        ]
        own = pictures.close_up(images.decode(example.image), objects.boxes[0], State.POSITIVE)
        shown.insert(1, (own, "Missed, and tracked"))
        return Strip(f"{self.mined.classes[objects.classes[0]]} in {example.source}", shown)

    def _frames(self, example: Example, numbers: list[int]) -> dict[int, np.ndarray]:
        """Other frames of the example's video. A generated one is made anew from its first."""
        for footage in self.pool.footage if isinstance(self.pool, Videos) else ():
            if footage.name == example.source.file:
                frames = footage.open().read([range(number, number + 1) for number in numbers])
                return {frame.source.frame: frame.pixels for frame in frames}
        if example.source.frame >= 0:
            return {}
        still = Frame.of(example)
        maps = motion(still, self.generation)
        return {n: affine.warp(still.pixels, maps[n], *still.size, GREY) for n in numbers}


def _having(counted: Sequence[_Labels], wanted: Callable[[Objects], np.ndarray]) -> list[_Labels]:
    """The images that have such labels, with those alone."""
    narrowed = (each._replace(objects=each.objects[wanted(each.objects)]) for each in counted)
    return [each for each in narrowed if len(each.objects)]


def _earliest(found: Sequence[_Labels]) -> list[_Labels]:
    """One for each gap in a track, with the clips taking turns. A frame is reached by decoding
    all before it, so early ones come first."""
    gaps, turns = {}, collections.Counter[str]()
    for each in found:
        gap = each.source.file, each.objects.neighbours[0].tobytes()
        if gap not in gaps:
            gaps[gap] = (turns[each.source.file], each.source.frame, each.row), each
            turns[each.source.file] += 1
    return [each for _, each in sorted(gaps.values())]


def _spread[T](items: Sequence[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]
