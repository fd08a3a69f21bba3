"""The Text Mining Module's first task: fusing detections and tracking into trajectories."""

import enum
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from s4jax.config import TrackingConfig
from s4jax.geometry import affine, boxes
from s4jax.geometry.shapes import quadrangle
from s4jax.mining.association import MATCHERS, overlaps
from s4jax.mining.miner import Follow, Tracker
from s4jax.structures import Objects

_MIN_VISIBLE = 0.8  # With less of its box in the frame, an object has left.


class Seen(enum.Enum):
    DETECTED = enum.auto()
    TRACKED = enum.auto()
    LOST = enum.auto()
    OUTSIDE = enum.auto()


class Step(NamedTuple):
    frame: int
    seen: Seen
    corners: np.ndarray
    """[4, 2]. For a lost object, the last known ones."""
    detection: int = -1
    """The row in the frame's detections."""


@dataclass(eq=False)
class Trajectory:
    label: int
    tracker: Tracker
    steps: list[Step] = field(default_factory=list)
    missed: set[int] = field(default_factory=set)
    """The distinct frames that it was in, undetected, since its last detection."""

    @property
    def detected(self) -> list[Step]:
        return [step for step in self.steps if step.seen == Seen.DETECTED]

    @property
    def tail(self) -> list[Step]:
        """The steps after the last detection."""
        backwards = itertools.takewhile(lambda step: step.seen != Seen.DETECTED, self.steps[::-1])
        return list(backwards)[::-1]

    @property
    def ends(self) -> np.ndarray:
        """[2, 4]: the boxes of its first and last detections."""
        return boxes.enclose(_stack([self.steps[0], self._anchor]))

    def add(self, step: Step) -> None:
        self.steps.append(step)
        if step.seen == Seen.DETECTED:
            self._anchor, self.missed = step, set()
            vars(self).pop("_follow", None)
        elif step.seen != Seen.OUTSIDE:
            self.missed.add(step.frame)

    def track(self, frame: int, size: tuple[int, int]) -> Step:
        last = self.steps[-1].corners
        motion = self._follow(frame, boxes.enclose(last))
        if motion is None:
            return Step(frame, Seen.LOST, last)
        corners = affine.apply(motion, self._anchor.corners)
        box = boxes.enclose(corners)
        is_inside = boxes.area(boxes.clip(box, *size)) >= _MIN_VISIBLE * boxes.area(box)
        return Step(frame, Seen.TRACKED if is_inside else Seen.OUTSIDE, corners)

    @functools.cached_property
    def _follow(self) -> Follow:
        """Made from detections only, so that it cannot drift, and only once it is needed."""
        return self.tracker.start(self._anchor.frame, boxes.enclose(self._anchor.corners))


def build(
    detections: Sequence[Objects],
    visits: Sequence[int],
    size: tuple[int, int],
    tracker: Tracker,
    config: TrackingConfig,
) -> list[Trajectory]:
    """Goes through the frames in the order of `visits`, which may come back to them."""
    corners = [_corners(found) for found in detections]
    as_polygons = any(found.shapes.astype(bool).any() for found in detections)
    trajectories: list[Trajectory] = []
    live: list[Trajectory] = []
    for frame in visits:
        here, labels = corners[frame], detections[frame].classes
        alike = labels[:, None] == np.array([each.label for each in live], int)

        # Eq. 3. A trajectory that already sits on a detection is not worth tracking.
        overlap = alike * overlaps(here, _stack([each.steps[-1] for each in live]), as_polygons)
        is_sure = (overlap.max(axis=0, initial=0) > config.sure_iou) & (not tracker.is_exact)
        unsure = np.flatnonzero(~is_sure).tolist()
        tracked = {j: live[j].track(frame, size) for j in unsure}
        moved = alike[:, unsure] * overlaps(here, _stack(list(tracked.values())), as_polygons)
        overlap[:, unsure] = np.maximum(overlap[:, unsure], moved)

        matching = MATCHERS[config.matching](overlap, config.theta)
        for row in sorted(set(range(len(here))) - set(matching.values())):
            matching[len(live)] = row
            live.append(Trajectory(int(labels[row]), tracker))
            trajectories.append(live[-1])
        for j, each in enumerate(live):
            if j in matching:
                each.add(Step(frame, Seen.DETECTED, here[matching[j]], matching[j]))
            else:
                each.add(tracked.get(j) or each.track(frame, size))
        live = [each for each in live if _goes_on(each, config)]
    return trajectories


def _goes_on(trajectory: Trajectory, config: TrackingConfig) -> bool:
    """Only an exact tracker knows when an object that has left comes back."""
    has_left = trajectory.steps[-1].seen == Seen.OUTSIDE and not trajectory.tracker.is_exact
    return len(trajectory.missed) < config.max_misses and not has_left


def _corners(found: Objects) -> np.ndarray:
    corners = boxes.corners(found.boxes)
    for row in np.flatnonzero(found.shapes.astype(bool)):
        corners[row] = quadrangle(found.shapes[row], found.boxes[row])
    return np.ascontiguousarray(corners)


def _stack(steps: Sequence[Step]) -> np.ndarray:
    return np.array([step.corners for step in steps], np.float32).reshape(-1, 4, 2)
