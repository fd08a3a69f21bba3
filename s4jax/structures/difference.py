"""How far one model's score lies above another's, and whether that can be told from noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

FEWEST_IMAGES = 10
"""A bootstrap over fewer gives intervals that are too narrow: over one image, a single point."""


@dataclass(frozen=True)
class Difference:
    """A score minus a baseline's, with the ends of its 95% interval."""

    difference: float
    low: float
    high: float
    images: int
    """Those that hold an object to find."""

    @classmethod
    def between(cls, ours: np.ma.MaskedArray, theirs: np.ma.MaskedArray, images: int) -> Self:
        """Each is a score, followed by its value on the same resamples."""
        gains = np.ma.compressed(ours - theirs)
        low, high = np.quantile(gains[1:], [0.025, 0.975]).tolist()
        return cls(float(gains[0]), low, high, images)

    @property
    def has_few_images(self) -> bool:
        return self.images < FEWEST_IMAGES

    @property
    def is_clear(self) -> bool:
        return not (self.has_few_images or self.low <= 0 <= self.high)

    def to_json(self) -> dict[str, float]:
        return {"difference": self.difference, "low": self.low, "high": self.high}

    def __str__(self) -> str:
        verdict = "" if self.is_clear else ": not distinguishable"
        interval = f"95% interval {100 * self.low:+.2f} to {100 * self.high:+.2f}"
        return f"{100 * self.difference:+.2f} points ({interval}){verdict}"
