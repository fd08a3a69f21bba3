"""Finds the images and frames that duplicate, or are adjacent to, those of other data sets."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from s4jax.data.dataset import Dataset
from s4jax.data.holdout import GAP_FRAMES
from s4jax.mining.copies import CopyIndex, Preview
from s4jax.structures import Source

_BATCH_SIZE = 128
# Unrelated images have a distance of about 1, and consecutive frames from a car up to 0.55.
_MAX_SAME_CLIP_DISTANCE = 0.7


class CheckedDataset(Dataset):
    """Labelled data that was checked together with its job's validation set and pool."""


@dataclasses.dataclass(frozen=True)
class Leak:
    index: int
    """The position in the scanned sequence."""
    source: Source
    frames: range
    """The frame numbers to exclude from the clip `source.file`. Empty for a still image."""


class LeakDetector:
    def __init__(self, val: Dataset | None, labelled: Dataset | None = None) -> None:
        """Copies of both data sets are leaks, and so are the frames adjacent to those of `val`."""
        self._val = None if val is None else CopyIndex(val)
        self._labelled = None if labelled is None else CopyIndex(labelled)
        self._val_frames_by_clip: dict[str, list[tuple[int, int]]] = {}
        for row, source in enumerate(self._val.sources if self._val else ()):
            if source.frame >= 0:
                frames = self._val_frames_by_clip.setdefault(_get_clip_name(source), [])
                frames.append((row, source.frame))

    def scan(self, previews: Iterable[Preview]) -> Iterator[Leak]:
        for batch_index, batch in enumerate(itertools.batched(previews, _BATCH_SIZE)):
            for index, frame, gap in self._scan_batch(batch):
                frames = range(max(frame - gap, 0), frame + gap + 1) if frame >= 0 else range(0)
                yield Leak(batch_index * _BATCH_SIZE + index, batch[index].source, frames)

    def _scan_batch(self, batch: Sequence[Preview]) -> Iterator[tuple[int, int, int]]:
        """Yields a leak's index in `batch`, and the centre and radius of the frames to exclude."""
        if self._labelled:
            for index in np.flatnonzero(self._labelled.search(batch)[0] >= 0).tolist():
                yield index, batch[index].source.frame, 0
        if not self._val:
            return
        original_rows, distances = self._val.search(batch)
        for index, source in enumerate(preview.source for preview in batch):
            if original_rows[index] >= 0:
                yield index, source.frame, GAP_FRAMES
            if source.frame < 0:
                continue
            # Unrelated clips share names such as `video.mp4`, so the content must be similar too.
            for row, frame in self._val_frames_by_clip.get(_get_clip_name(source), ()):
                is_adjacent = abs(frame - source.frame) <= GAP_FRAMES
                if is_adjacent and distances[index, row] <= _MAX_SAME_CLIP_DISTANCE:
                    yield index, frame, GAP_FRAMES


def _get_clip_name(source: Source) -> str:
    """Omits the directory and the suffix, which change when a clip is moved or transcoded."""
    return PurePosixPath(source.file).stem
