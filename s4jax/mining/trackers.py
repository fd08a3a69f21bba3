"""The two trackers: template matching, and the known motion of a generated video."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from s4jax.geometry import affine
from s4jax.mining.miner import Follow

_COARSE_SIDE = 6  # A template is shrunk until its short side would have fewer pixels.
_MIN_DEVIATION = 2.0  # In grey levels. OpenCV scores a flat template 1 everywhere.


@dataclass(frozen=True)
class TemplateTracker:
    """Grey normalised correlation near the last position: first on shrunken pixels, then finer."""

    frames: Sequence[np.ndarray]
    min_correlation: float
    radius: int
    is_exact: bool = False

    def start(self, frame: int, box: np.ndarray) -> Follow:
        corner = np.maximum(box[:2].round(), 0).astype(int)
        template = _grey(self.frames[frame], corner, box[2:].round().astype(int))
        if template is None or cv2.meanStdDev(template)[1].item() < _MIN_DEVIATION:
            return lambda frame, guess: None
        coarse = 1 << (min(template.shape) // _COARSE_SIDE).bit_length() >> 1 or 1
        passes = [(coarse, self.radius), (max(coarse // 4, 1), coarse)]
        templates = [_shrink(template, step) for step, _ in passes]

        def follow(frame: int, guess: np.ndarray) -> np.ndarray | None:
            at = corner + (guess[:2] - box[:2]).round().astype(int)
            for (step, radius), small in zip(passes, templates, strict=True):
                first = np.maximum(at - radius, 0)
                window = _grey(self.frames[frame], first, at + template.shape[::-1] + radius)
                if window is None or np.less(window.shape, template.shape).any():
                    return None
                scores = cv2.matchTemplate(_shrink(window, step), small, cv2.TM_CCOEFF_NORMED)
                _, score, _, best = cv2.minMaxLoc(scores)
                at = first + np.multiply(best, step)
            return affine.translation(*(at - corner)) if score >= self.min_correlation else None

        return follow


@dataclass(frozen=True)
class ExactTracker:
    matrices: Sequence[np.ndarray]
    """The affine map that made each frame from one image."""
    is_exact: bool = True

    def start(self, frame: int, box: np.ndarray) -> Follow:
        back = np.linalg.inv(self.matrices[frame])
        return lambda frame, guess: self.matrices[frame] @ back


def _grey(pixels: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray | None:
    crop = pixels[first[1] : max(last[1], 0), first[0] : max(last[0], 0)]
    return cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY) if crop.size else None


def _shrink(grey: np.ndarray, step: int) -> np.ndarray:
    height, width = grey.shape[0] // step, grey.shape[1] // step
    whole = grey[: height * step, : width * step]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
