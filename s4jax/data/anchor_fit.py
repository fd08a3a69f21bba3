"""How a data set's boxes fit a model's anchors, at the size that the model sees each image.

A box's fit is its best IoU with an anchor on its own centre, which no real anchor can beat.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from s4jax.config import ModelConfig
from s4jax.geometry.canvas import fit_scale

USEFUL_IOU = 0.5

_TOLERATED_SHARE = 0.05
_ADVICE = {
    "too_small": "lower model.anchor_sizes, or raise model.short_side and model.long_side",
    "too_large": "raise model.anchor_sizes, or lower model.short_side and model.long_side",
    "too_wide": "add a lower ratio of height to width to model.anchor_ratios",
    "too_tall": "add a higher ratio of height to width to model.anchor_ratios",
    "between_anchors": "space model.anchor_sizes or model.anchor_ratios more closely",
}


@dataclass(frozen=True)
class AnchorFit:
    """Shares are of the positives."""

    short_side: int
    long_side: int
    nearest_size: dict[int, float]
    """For each anchor size, the share that is nearer to it than to another, by their ratio."""
    misfits: dict[str, float]
    """For each cause, the share that no anchor fits at `USEFUL_IOU`. A box has one cause."""
    advice: str

    @classmethod
    def of(cls, sides: np.ndarray, index: np.ndarray, model: ModelConfig) -> Self:
        """`sides` [n, 2] has the width and height of each positive of the images in `index`."""
        limits = model.short_side, model.long_side
        shapes = zip(index["height"], index["width"], strict=True)
        scales = np.fromiter((fit_scale(*shape, *limits) for shape in shapes), np.float32)
        width, height = sides.T * scales.repeat(index["positives"])
        causes = _misfits(width, height, model)
        misfits = {cause: float(fails.mean()) for cause, fails in causes.items()}
        nearest = _nearest_size(np.sqrt(width * height), sorted(set(model.anchor_sizes)))
        return cls(*limits, nearest, misfits, _advice(misfits))

    def __str__(self) -> str:
        nearest = (f"{size}: {share:.1%}" for size, share in self.nearest_size.items())
        misfits = (f"{_words(cause)} {share:.1%}" for cause, share in self.misfits.items())
        return (
            f"boxes against the anchors, in images fitted to {self.short_side}x{self.long_side}:\n"
            f"  nearest size   {', '.join(nearest)}\n"
            f"  under IoU {USEFUL_IOU}  {', '.join(misfits)}\n"
            f"  {self.advice}"
        )


def _nearest_size(sizes: np.ndarray, anchors: list[int]) -> dict[int, float]:
    midpoints = [np.sqrt(low * high) for low, high in itertools.pairwise(anchors)]
    counts, _ = np.histogram(sizes, [0, *midpoints, np.inf])
    return dict(zip(anchors, (counts / len(sizes)).tolist(), strict=True))


def _misfits(width: np.ndarray, height: np.ndarray, model: ModelConfig) -> dict[str, np.ndarray]:
    """Too small or large means that no anchor of any shape would do."""
    area, sizes, ratios = width * height, model.anchor_sizes, model.anchor_ratios
    unexplained = np.ones(len(area), bool)
    for size, ratio in itertools.product(sizes, ratios):
        shared = np.minimum(width, size / ratio**0.5) * np.minimum(height, size * ratio**0.5)
        unexplained &= shared < USEFUL_IOU * (area + size**2 - shared)
    suspects = {
        "too_small": area < USEFUL_IOU * min(sizes) ** 2,
        "too_large": USEFUL_IOU * area > max(sizes) ** 2,
        "too_wide": height < min(ratios) * width,
        "too_tall": height > max(ratios) * width,
        "between_anchors": np.True_,
    }
    causes = {}
    for cause, applies in suspects.items():
        causes[cause] = unexplained & applies
        unexplained &= ~applies
    return causes


def _advice(misfits: dict[str, float]) -> str:
    if sum(misfits.values()) <= _TOLERATED_SHARE:
        return "The anchors suit this data."
    worst = max(misfits, key=misfits.__getitem__)
    return f"{misfits[worst]:.1%} are {_words(worst)}: {_ADVICE[worst]}."


def _words(cause: str) -> str:
    return cause.replace("_", " ")
