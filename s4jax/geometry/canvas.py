"""The size at which a model sees an image, and the static canvas that holds it."""

import math
from fractions import Fraction

_ASPECTS = (1.0, 4 / 3)  # With the longest allowed, and on their sides: five shapes to compile.


def fit_scale(height: int, width: int, short_side: int, long_side: int) -> float:
    """The largest scale at which neither side passes its limit."""
    return min(short_side / min(height, width), long_side / max(height, width))


def fit_size(height: int, width: int, short_side: int, long_side: int) -> tuple[int, int]:
    """In exact arithmetic, so that an exported program rounds a half the same way."""
    scale = min(Fraction(short_side, min(height, width)), Fraction(long_side, max(height, width)))
    return max(round(height * scale), 1), max(round(width * scale), 1)


def canvas_for(height: int, width: int, short_side: int, long_side: int) -> tuple[int, int]:
    """The smallest of a few canvases that holds the fitted image. It depends on no other image,
    so neither do the detections."""
    needed = max(fit_size(height, width, short_side, long_side))
    lengths = [_round_up(min(short_side * aspect, long_side)) for aspect in (*_ASPECTS, math.inf)]
    long = next(length for length in lengths if length >= needed)
    return (lengths[0], long) if width >= height else (long, lengths[0])


def _round_up(length: float) -> int:
    return max(32 * math.ceil(length / 32), 64)
