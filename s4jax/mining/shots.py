"""Splits a stream of frames into the runs that an object can be followed through."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from s4jax.data.frames import Frame

_MIN_CHANGE = 12.0  # Mean grey levels. Below it, two nearly flat frames differ only by noise.
_MAX_CORRELATION = 0.5


def shots[T](stream: Iterable[tuple[Frame, T]], longest: int) -> Iterator[list[tuple[Frame, T]]]:
    """A shot ends at a cut, a skipped frame, another clip or size, or `longest` frames."""
    shot: list[tuple[Frame, T]] = []
    previous = np.empty(0)
    for item in stream:
        thumbnail = _thumbnail(item[0].pixels)
        if shot and (
            len(shot) == longest
            or not _follows(shot[-1][0], item[0])
            or _is_cut(previous, thumbnail)
        ):
            yield shot
            shot = []
        shot.append(item)
        previous = thumbnail
    if shot:
        yield shot


def _follows(a: Frame, b: Frame) -> bool:
    return (a.source.file, a.source.frame + 1, a.size) == (b.source.file, b.source.frame, b.size)


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    sampled = cv2.resize(pixels, (64, 36), interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (16, 9), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()


def _is_cut(a: np.ndarray, b: np.ndarray) -> bool:
    """Both the brightness and the layout change, where a flash changes only the first."""
    if np.abs(a - b).mean() < _MIN_CHANGE:
        return False
    a, b = a - a.mean(), b - b.mean()
    return bool(a @ b <= _MAX_CORRELATION * np.sqrt((a @ a) * (b @ b)))
