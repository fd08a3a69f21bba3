"""The prediction job: images and video in, a results file and drawings out."""

import contextlib
import dataclasses
import itertools
import os
import pathlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from etils import epath
from tqdm import tqdm

from s4jax import files
from s4jax.data import images, video
from s4jax.data.dataset import Problem
from s4jax.data.prefetch import ahead, copies
from s4jax.data.summary import describe
from s4jax.errors import InputError
from s4jax.evaluation import results
from s4jax.inference.finder import Finder
from s4jax.models.model import Model
from s4jax.output_journal import JournaledDirectory, open_output_directory
from s4jax.report.drawing import draw
from s4jax.selftrain.filming import LONGEST_SIDE, filming
from s4jax.selftrain.media import Media, gather
from s4jax.structures import Detections, Example, Objects, Source

_DRAWINGS = "drawings"
_FRAMES_AHEAD = 4

_Predictions = Iterator[tuple[Example, Detections]]


@dataclasses.dataclass
class Outcome:
    images: int = 0
    """Frames of video included."""
    detections: int = 0
    problems: list[Problem] = dataclasses.field(default_factory=list)

    def __str__(self) -> str:
        counts = f"{self.detections} detections in {self.images} images and frames"
        return "\n".join([counts, *describe(self.problems)])


class _DrawingWriter:
    """Writes each drawing under its source's name, with a counter if that name is already used."""

    def __init__(self, output_directory: JournaledDirectory) -> None:
        self._output_directory, self._used_names = output_directory, set[str]()

    def write_image(self, source: Source, pixels: np.ndarray) -> None:
        self._output_directory.write_file(self._reserve_name(source, ".jpg"), images.encode(pixels))

    @contextlib.contextmanager
    def open_video(self, clip: video.Clip) -> Iterator[Callable[[np.ndarray], None]]:
        """Yields a function that appends an RGB frame."""
        name = self._reserve_name(Source(clip.name), ".mp4")
        with (
            self._output_directory.stage_files() as staging_directory,
            filming(staging_directory / name, clip) as append_frame,
        ):
            yield append_frame

    def _reserve_name(self, source: Source, suffix: str) -> str:
        frame = "" if source.frame < 0 else f"_{source.frame:06d}"
        stem = files.below(epath.Path(_DRAWINGS), f"{source.file}{frame}".removesuffix(suffix))
        name, counter = f"{stem}{suffix}", itertools.count(2)
        while name.casefold() in self._used_names:  # Some file systems ignore case.
            name = f"{stem}-{next(counter)}{suffix}"
        self._used_names.add(name.casefold())
        return name


def predict(
    model: Model,
    inputs: Sequence[epath.PathLike],
    out: epath.PathLike,
    *,
    format: str = "coco",
    threshold: float | None = None,
    tile: int | None = None,
    drawings: bool = False,
) -> Outcome:
    """Detects in images, videos, folders and data sets. `threshold` and `tile` are `Finder`'s."""
    out, finder = epath.Path(out), Finder(model, threshold, tile)
    for path in inputs:
        if pathlib.Path(os.path.realpath(path)).is_relative_to(os.path.realpath(out)):
            raise InputError(
                f"{out} is not empty: it contains the input {path}. Choose a new --out."
            )
    with open_output_directory(out) as output_directory:
        writer = _DrawingWriter(output_directory) if drawings else None
        outcome, predictions = _detect_in_media(finder, gather(inputs), writer)
        with output_directory.stage_files() as staging_directory:
            card = model.card
            results.write(staging_directory, format, predictions, card.classes, card.category_ids)
    return outcome


def _detect_in_media(
    finder: Finder, media: Media, writer: _DrawingWriter | None
) -> tuple[Outcome, _Predictions]:
    """Returns the counts and a lazy stream of predictions, which updates them as it is read."""
    outcome = Outcome(problems=list(media.problems))

    def clips() -> Iterator[video.Clip]:
        for clip in map(video.Footage.open, media.footage):
            outcome.problems += clip.problems
            if clip.length:
                yield clip

    def predictions() -> _Predictions:
        filmed = (pair for clip in clips() for pair in _in_clip(finder, clip, writer, outcome))
        for example, found in itertools.chain(_in_stills(finder, media, writer), filmed):
            outcome.images += 1
            outcome.detections += len(found)
            yield example, found
        if not outcome.images:
            raise InputError(f"Nothing could be read: {outcome}")

    return outcome, predictions()


def _in_stills(finder: Finder, media: Media, writer: _DrawingWriter | None) -> _Predictions:
    count = sum(map(len, media.stills))
    examples, to_detect = copies(itertools.chain(*media.stills), 2)
    encoded = (example.image for example in to_detect)
    stream = map(finder, encoded) if count == 1 and not media.footage else finder(encoded)
    progress = tqdm(stream, "detecting", count, unit="img", disable=not count)
    for example, found in zip(examples, progress, strict=True):
        if writer is not None:
            picture = draw(images.decode(example.image), found, finder.classes)
            writer.write_image(example.source, picture)
        yield example, found


def _in_clip(
    finder: Finder, clip: video.Clip, writer: _DrawingWriter | None, outcome: Outcome
) -> _Predictions:
    frames, to_detect = copies(ahead(clip.read([range(clip.length)]), _FRAMES_AHEAD), 2)
    stream = tqdm(finder(frame.pixels for frame in to_detect), clip.name, clip.length, unit="img")
    missing = clip.length
    with writer.open_video(clip) if writer else contextlib.nullcontext() as add:
        for frame, found in zip(frames, stream, strict=True):
            if add:
                add(draw(frame.pixels, found, finder.classes, min(LONGEST_SIDE, max(frame.size))))
            missing -= 1
            # Results need only the size and the source, so the frame is not encoded.
            yield Example(b"", *frame.size, frame.source, Objects.of()), found
    if missing:
        outcome.problems.append(Problem(video.UNREADABLE_FRAME, clip.name, missing))
