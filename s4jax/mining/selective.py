"""Mining by a selective net's verdicts, which detections carry with them."""

import dataclasses
from collections.abc import Iterable, Iterator

from s4jax.data.frames import Frame
from s4jax.mining.miner import Detect
from s4jax.mining.threshold import with_positives
from s4jax.structures import Detections, Example, Objects, Origin, State
from s4jax.structures.labels import states_from_scores


@dataclasses.dataclass(frozen=True)
class SelectiveMiner:
    """S²OD: each box joins its likeliest group, and the ambiguous ones make the safe zone."""

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        return with_positives(detect(pool), self.label)

    def label(self, detections: Detections) -> Objects:
        """Negatives are plain background, and so need no row."""
        states = detections.selector.argmax(axis=1)
        objects = Objects.of(**vars(detections), states=states, origins=Origin.DETECTOR)
        return objects[states != State.HARD_NEGATIVE]


@dataclasses.dataclass(frozen=True)
class CalibratedMiner:
    """Thresholds on the net's chance that a box is right, which means the same for every class."""

    ignore_chance: float
    positive_chance: float
    is_soft: bool

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        return with_positives(detect(pool), self.label)

    def label(self, detections: Detections) -> Objects:
        kept = detections[detections.selector[:, State.POSITIVE] >= self.ignore_chance]
        chances = kept.selector[:, State.POSITIVE]
        states = states_from_scores(chances, self.positive_chance)
        targets = chances if self.is_soft else 1
        return Objects.of(**vars(kept), states=states, targets=targets, origins=Origin.DETECTOR)
