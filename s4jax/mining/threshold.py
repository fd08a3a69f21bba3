"""Mining by score alone: S4OD's SOD baseline, and the text paper's Base."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from s4jax.data.frames import Frame
from s4jax.mining.miner import Detect
from s4jax.structures import Detections, Example, Objects, Origin, State
from s4jax.structures.labels import states_from_scores


@dataclasses.dataclass(frozen=True)
class ThresholdMiner:
    positive_score: float
    ignore_score: float | None = None

    @property
    def lowest_score(self) -> float:
        return min(self.positive_score, 1 if self.ignore_score is None else self.ignore_score)

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        return with_positives(detect(pool), self.label)

    def label(self, detections: Detections) -> Objects:
        kept = detections[detections.scores >= self.lowest_score]
        states = states_from_scores(kept.scores, self.positive_score)
        return Objects.of(**vars(kept), states=states, origins=Origin.DETECTOR)


def with_positives(
    detected: Iterable[tuple[Frame, Detections]], label: Callable[[Detections], Objects]
) -> Iterator[Example]:
    """An image with no positive is left out: it is as likely missed as empty."""
    for frame, detections in detected:
        objects = label(detections)
        if (objects.states == State.POSITIVE).any():
            yield frame.labelled(objects)
