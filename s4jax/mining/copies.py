"""Finds resized, re-encoded or mirrored copies of images, without a model.

Thumbnails select the candidates. They cannot separate a copy from another frame of a fixed
camera, so each candidate is then verified pixel by pixel at a higher resolution.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, Int

from s4jax.data.dataset import Dataset
from s4jax.data.frames import Frame
from s4jax.data.prefetch import prefetch
from s4jax.mining import duplicates
from s4jax.structures import Source

_PREVIEW_SIDE = 256
_CANDIDATE_COUNT = 3
_MAX_CANDIDATE_DISTANCE = 0.2
_CACHED_PREVIEW_COUNT = 1024
# Verification averages at least this many pixels per axis, which removes compression artefacts.
_MIN_DOWNSCALE = 3
_MAX_GAIN = 1.25
_NOISE_FACTOR = 4
_MAX_RESIDUAL = 14  # In grey levels.


@dataclasses.dataclass(frozen=True)
class Preview:
    """A downscaled greyscale image."""

    source: Source
    short_side: int
    """Of the full-size image."""
    views: duplicates.Views
    thumbnail: np.ndarray


def create_preview(frame: Frame) -> Preview:
    size = _PREVIEW_SIDE, _PREVIEW_SIDE
    views = duplicates.extract_views(cv2.resize(frame.pixels, size, interpolation=cv2.INTER_AREA))
    thumbnail = duplicates.resize_views(views, duplicates.SIDE)
    return Preview(frame.source, min(frame.size), views, thumbnail)


class CopyIndex:
    """The images of a non-empty data set, indexed by their thumbnails."""

    def __init__(self, originals: Dataset) -> None:
        self._read_preview = functools.lru_cache(_CACHED_PREVIEW_COUNT)(
            lambda row: create_preview(Frame.of(originals.read(row)))
        )
        previews = prefetch(self._read_preview, range(len(originals)))
        self.sources, thumbnails = zip(*((x.source, x.thumbnail) for x in previews), strict=True)
        self._thumbnails = duplicates.ThumbnailIndex(np.stack(thumbnails))

    def search(
        self, previews: Sequence[Preview]
    ) -> tuple[Int[np.ndarray, " n"], Float[np.ndarray, "n originals"]]:
        """Returns the row of each preview's original or -1, and all thumbnail distances."""
        distances = self._thumbnails.compute_distances(np.stack([x.thumbnail for x in previews]))
        return np.array(list(map(self._find_original, previews, distances))), distances

    def _find_original(self, preview: Preview, distances: np.ndarray) -> int:
        rows = np.flatnonzero(distances <= _MAX_CANDIDATE_DISTANCE)
        for row in rows[np.argsort(distances[rows])][:_CANDIDATE_COUNT].tolist():
            if _compute_residual(preview, self._read_preview(row)) <= _MAX_RESIDUAL:
                return row
        return -1


def _compute_residual(image: Preview, original: Preview) -> float:
    """Returns the largest local difference in grey levels, less the noise level.

    Re-encoding changes every pixel slightly, whereas a moved object changes a few strongly.
    """
    side = min(image.short_side, original.short_side) // _MIN_DOWNSCALE
    side = min(max(side, duplicates.SIDE), _PREVIEW_SIDE)
    views, original_views = (duplicates.resize_views(x.views, side) for x in (image, original))
    pairs = itertools.product([*views, *(cv2.flip(view, 1) for view in views)], original_views)
    closest = min(pairs, key=lambda pair: cv2.absdiff(*pair).sum())
    first, second = (cv2.blur(view.astype(np.float32), (3, 3)) for view in closest)
    gain = np.clip((second.std() + 1) / (first.std() + 1), 1 / _MAX_GAIN, _MAX_GAIN)
    first = gain * (first - first.mean()) + second.mean()
    # Comparing with the 3x3 range of the other image tolerates a misalignment of one pixel.
    kernel = np.ones((3, 3), np.uint8)
    largest = max(
        np.maximum(a - cv2.dilate(b, kernel), cv2.erode(b, kernel) - a).max()
        for a, b in ((first, second), (second, first))
    )
    return float(largest - _NOISE_FACTOR * np.median(np.abs(first - second)))
