"""Mining still images by making a video of each: Gen-Loop, Gen-Straight and Base-Trans."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from s4jax.config import GenerationConfig, TrackingConfig
from s4jax.data import augment
from s4jax.data.frames import Frame
from s4jax.geometry import affine, masks
from s4jax.mining.hard_examples import TextMiningModule, is_hard
from s4jax.mining.miner import Detect, Miner
from s4jax.mining.threshold import ThresholdMiner
from s4jax.mining.trackers import ExactTracker, TemplateTracker
from s4jax.structures import Example, State
from s4jax.structures.columns import shape_column


def motion(image: Frame, config: GenerationConfig) -> list[np.ndarray]:
    """Each frame's affine map: from none to a random turn and zoom, by interpolating those.

    The image's name is the seed, so its video is the same on any worker.
    """
    rng = np.random.default_rng(list(str(image.source).encode(errors="replace")))
    angle = rng.uniform(-config.rotation, config.rotation)
    scale = np.exp(rng.uniform(*np.log(config.scale)))
    centre = rng.uniform(0.25, 0.75, 2) * image.size[::-1]
    return [
        affine.translation(*centre)
        @ affine.rotation(angle * time)
        @ affine.scaling(scale**time, scale**time)
        @ affine.translation(*-centre)
        for time in np.linspace(0, 1, config.frames)
    ]


def loop(frames: int) -> list[int]:
    """Gen-Loop's order: there, back and there again, so that every frame has two sides."""
    return [*range(frames), *range(frames - 2, -1, -1), *range(1, frames)]


@dataclasses.dataclass(frozen=True)
class GeneratedVideoMiner:
    """Gen-Loop, or without `loops` Gen-Straight. Each distinct frame is detected once."""

    by_score: ThresholdMiner
    config: GenerationConfig
    tracking: TrackingConfig
    loops: bool = True

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        """The original, unless it has only ignores, and the frames with most hard examples."""
        count, tracking = self.config.frames, self.tracking
        stream = detect(frame for image in pool for frame in self._video(image))
        while video := list(itertools.islice(stream, count)):
            frames = [frame for frame, _ in video]
            scored = [self.by_score.label(found) for _, found in video]
            module = TextMiningModule(
                tracking, frames[0].size, loop(count) if self.loops else range(count)
            )
            if self.config.tracker == "exact":
                labels = module(scored, ExactTracker(motion(frames[0], self.config)))
            else:
                pixels = [frame.pixels for frame in frames]
                labels = module(
                    scored, TemplateTracker(pixels, tracking.min_correlation, tracking.radius)
                )

            if (labels[0].states != State.IGNORE).any():
                yield frames[0].labelled(labels[0])
            hardness = {i: is_hard(labels[i]).sum() for i in range(1, count)}
            hardest = sorted(filter(hardness.get, hardness), key=lambda i: -hardness[i])
            yield from (frames[i].labelled(labels[i]) for i in hardest[: self.config.extra_frames])

    def _video(self, image: Frame) -> Iterator[Frame]:
        yield image
        for number, matrix in enumerate(motion(image, self.config)[1:], 1):
            yield _warped(image, matrix, number)


@dataclasses.dataclass(frozen=True)
class TransformedMiner:
    """Base-Trans: another miner's examples, each also as its video's last frame would show it."""

    base: Miner
    config: GenerationConfig

    def __call__(self, pool: Iterable[Frame], detect: Detect) -> Iterator[Example]:
        for example in self.base(pool, detect):
            yield example
            image = Frame.of(example)
            matrix = motion(image, self.config)[-1]
            placement = augment.Placement(matrix, np.array([0, 0, example.width, example.height]))
            objects = augment.carry(example.objects, placement, min_visible=0.8)
            shapes = shape_column(x and masks.moved(x, matrix, *image.size) for x in objects.shapes)
            frame = _warped(image, matrix, self.config.frames - 1)
            yield frame.labelled(objects.replace(shapes=shapes))


def _warped(image: Frame, matrix: np.ndarray, number: int) -> Frame:
    pixels = affine.warp(image.pixels, matrix, *image.size, augment.GREY)
    # The image may itself be a frame of a clip, whose numbers are taken.
    return Frame(dataclasses.replace(image.source, file=str(image.source), frame=number), pixels)
