"""A detector that is not ours, known only by its results file."""

import dataclasses
import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from etils import epath

from s4jax.data.dataset import default_ids
from s4jax.data.formats.tree import Tree
from s4jax.data.frames import Frame
from s4jax.data.pools import Pool, Videos
from s4jax.errors import InputError
from s4jax.evaluation import results
from s4jax.evaluation.truth import Truth, truths
from s4jax.geometry import boxes
from s4jax.mining.miner import Detect
from s4jax.structures import Detections, Objects, Source

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class OutsideDetector:
    path: epath.Path
    """COCO results, MOT text, or a directory of YOLO text files."""
    classes: tuple[str, ...]
    """The classes to keep. Unless the file or `categories` names the ids, all of the detector's
    classes in id order."""
    frame_size: tuple[float, float] | None = None
    """The height and width that the detector saw, if it saw the frames resized."""
    score_range: tuple[float, float] | None = None
    """The scores that stand for 0 and 1, if they are not probabilities. Others are clipped."""
    categories: Mapping[int, str] | None = None
    """The detector's class names by category id."""

    def __post_init__(self) -> None:
        if not self.classes:
            raise InputError(f"{self.path}: name its classes with --classes or --categories.")
        if len(set(self.classes)) < len(self.classes):
            raise InputError(f"--classes={','.join(self.classes)} contains a duplicate.")
        if self.frame_size and min(self.frame_size) <= 0:
            raise InputError("--frame_size must be positive.")
        if self.score_range and self.score_range[0] >= self.score_range[1]:
            raise InputError("--score_range must give the lower score first.")

    @property
    def category_ids(self) -> tuple[int, ...]:
        return default_ids(self.classes)

    @property
    def fingerprint(self) -> str:
        settings = repr((self.classes, self.frame_size, self.score_range)).encode()
        digest = hashlib.sha256(settings)
        if self.categories:
            digest.update(repr(sorted(self.categories.items())).encode())
        if self.path.is_dir():
            for name in Tree.of(self.path).names:
                if name.lower().endswith((".txt", ".json")):
                    digest.update(repr((name, (self.path / name).read_bytes())).encode())
        else:
            digest.update(self.path.read_bytes())
        return digest.hexdigest()[:16]

    def on(self, pool: Pool) -> Detect:
        """Reads the whole file, and refuses it unless it fits the pool."""
        if results.is_mot(self.path) and not isinstance(pool, Videos):
            _log.warning(
                "MOT text describes a clip, but %s is mined as stills, with no tracking. For a "
                "folder of frames, pass --config.mining.frame_folders=True.",
                pool.name,
            )
        frames = list(_frames(pool))
        if isinstance(pool, Videos) and pool.images is not None:
            if results.is_mot(self.path):
                _log.warning("MOT text has no detections for the images in %s.", pool.name)
            else:
                frames += truths(pool.images)
        found = results.read(self.path, frames, self.classes, None, self.categories)
        table = {
            (frame.source.file, frame.source.frame): self._convert(own, frame)
            for frame, own in zip(frames, found, strict=True)
            if len(own)
        }

        def detect(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
            for frame in frames:
                yield frame, table.get((frame.source.file, frame.source.frame), Detections.of())

        return detect

    def _convert(self, found: Detections, frame: Truth) -> Detections:
        size = np.array([frame.height, frame.width])
        if self.frame_size and found.shapes.astype(bool).any():
            raise InputError(f"{self.path}: masks must be at the frames' own size")
        scaled = found.boxes * np.tile((size / (self.frame_size or size))[::-1], 2)
        if (scaled[:, :2] > 1.05 * size[::-1]).any():
            raise InputError(
                f"{self.path}: a box lies outside {frame.source.file}, which is {frame.width}x"
                f"{frame.height}. State the size that the detector saw with --frame_size."
            )
        low, high = self.score_range or (0, 1)
        scores = (found.scores - low) / (high - low)
        if not self.score_range and (scores != scores.clip(0, 1)).any():
            raise InputError(f"{self.path}: its scores are not in [0, 1]. State a --score_range.")
        placed = boxes.clip(scaled, *size).astype(np.float32)
        return found.replace(boxes=placed, scores=scores.clip(0, 1))[boxes.area(placed) > 0]


def _frames(pool: Pool) -> Iterable[Truth]:
    if not isinstance(pool, Videos):
        return truths(pool)
    nothing = Objects.of()
    return (
        Truth(Source(clip.name, frame=number), *clip.size, nothing)
        for clip in pool.clips
        for number in range(clip.length)
    )
