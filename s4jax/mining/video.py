"""Hard examples from video."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from s4jax.config import TrackingConfig
from s4jax.data.frames import Frame
from s4jax.mining.hard_examples import TextMiningModule, is_hard
from s4jax.mining.miner import Detect, Tracker
from s4jax.mining.shots import shots
from s4jax.mining.threshold import ThresholdMiner
from s4jax.mining.trackers import TemplateTracker
from s4jax.structures import Example, Objects


@dataclasses.dataclass(frozen=True)
class VideoMiner:
    by_score: ThresholdMiner
    config: TrackingConfig
    tracker: Callable[[Sequence[np.ndarray]], Tracker] | None = None
    """Makes a tracker for a shot's frames, in place of template matching."""

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        """Eq. 1: the frames that hold a hard example, and only a few for any one trajectory."""
        for shot in self.label(pool, detect):
            uses: collections.Counter[int] = collections.Counter()
            for frame, objects in shot:
                tracks = objects.tracks[is_hard(objects)].tolist()
                if any(uses[track] < self.config.frames_per_track for track in tracks):
                    uses.update(tracks)
                    yield frame.labelled(objects)

    def label(self, pool: Iterable[Frame], detect: Detect) -> Iterator[list[tuple[Frame, Objects]]]:
        """Every frame's labels, shot by shot."""
        config = self.config
        for shot in shots(detect(pool), config.burst):
            frames = [frame for frame, _ in shot]
            pixels = [frame.pixels for frame in frames]
            template = TemplateTracker(pixels, config.min_correlation, config.radius)
            scored = [self.by_score.label(found) for _, found in shot]
            module = TextMiningModule(config, frames[0].size, range(len(frames)))
            labels = module(scored, self.tracker(pixels) if self.tracker else template)
            for objects in labels:
                objects.neighbours[..., 0] += frames[0].source.frame
            yield list(zip(frames, labels, strict=True))
