"""Puts a flat design into a scene: in perspective, in colour, on a board or straight on a wall."""

from typing import NamedTuple

import cv2
import numpy as np

from s4jax.data.augment import LUMA
from s4jax.data.synth.fonts import CAPITAL
from s4jax.data.synth.lettering import Ink
from s4jax.data.synth.style import Style, log_uniform
from s4jax.geometry import affine, boxes

_TRIES = 8
_MAX_ROUGHNESS = 40.0  # In grey levels. On a busier wall, words need a board to be read.
_WORD_MARGIN = 0.14 * CAPITAL  # People outline a word a little outside its strokes.


class _Spot(NamedTuple):
    window: tuple[slice, slice]
    matrix: np.ndarray
    """The homography from the design to the window."""


def hang(
    ink: Ink, pixels: np.ndarray, taken: np.ndarray, style: Style, rng: np.random.Generator
) -> np.ndarray:
    """Paints on `pixels` where `taken` is clear, and marks it. Gives [words, 4, 2] quadrangles."""
    has_board = rng.random() < 0.65
    margins = (CAPITAL * (0.25 + has_board * rng.exponential(0.5, (2, 2)))).astype(int)
    coverage = np.pad(ink.coverage, margins)
    spot = _find_spot(coverage.shape, pixels, taken, style, rng, smooth=not has_board)
    if spot is None:
        return np.zeros((0, 4, 2), np.float32)
    area = pixels[spot.window]

    def seen(layer: np.ndarray) -> np.ndarray:
        return _project(layer, spot.matrix, area.shape[:2])

    board = seen(np.full_like(coverage, 255))
    taken[spot.window] |= board > 0
    if has_board or _roughness(area) > _MAX_ROUGHNESS:
        ground = colour(float(rng.choice([rng.uniform(0, 50), rng.uniform(0, 255), 235])), rng)
        _paint(area, board, ground, rng.uniform(0.85, 1))
        if rng.random() < 0.3:
            frame = np.pad(
                np.zeros(np.subtract(coverage.shape, 8), np.uint8), 4, constant_values=255
            )
            _paint(area, seen(frame), colour(rng.uniform(0, 255), rng))
    _letter(area, seen(coverage), np.array(cv2.mean(area, board)[:3]) @ LUMA, style, rng)

    loose = ink.words + np.tile(margins[::-1, 0], 2) + _WORD_MARGIN * np.array([-1, -1, 1, 1])
    origin = spot.window[1].start, spot.window[0].start
    return _through(spot.matrix, boxes.corners(loose)) + np.array(origin, np.float32)


def colour(luma: float, rng: np.random.Generator) -> np.ndarray:
    """Any hue of about this brightness, and often none."""
    tint = rng.normal(0, rng.choice([4, 25, 80]), 3)
    return (luma + tint - tint @ LUMA).clip(0, 255)


def _letter(
    area: np.ndarray, strokes: np.ndarray, ground: float, style: Style, rng: np.random.Generator
) -> None:
    """Plain, or with a shadow, an outline or a glow."""
    direction = 1 if ground < rng.uniform(100, 155) else -1
    luma = np.clip(ground + direction * rng.uniform(*style.contrast), 0, 255)
    shade, effect = colour(luma, rng), rng.random()
    if effect < 0.12:
        _paint(area, np.roll(strokes, rng.integers(-2, 3, 2), (0, 1)), colour(ground / 3, rng))
    elif effect < 0.22:
        _paint(area, cv2.dilate(strokes, np.ones((3, 3))), colour(255 - luma, rng))
    elif effect < 0.4 and direction > 0:
        _paint(area, cv2.GaussianBlur(strokes, (0, 0), rng.uniform(1, 4)), colour(luma, rng))
    _paint(area, strokes, shade)


def _find_spot(
    shape: tuple[int, ...],
    pixels: np.ndarray,
    taken: np.ndarray,
    style: Style,
    rng: np.random.Generator,
    smooth: bool,
) -> _Spot | None:
    """A free place or, for a design that must be read against the scene, the smoothest of a few."""
    matrix = _pose(shape, style, rng)
    extent = boxes.enclose(_through(matrix, boxes.corners(np.array([0, 0, shape[1], shape[0]]))))
    width, height = np.ceil(boxes.sizes(extent)).astype(int)
    room = np.subtract(taken.shape, (height, width))
    if room.min() < 0:
        return None
    corners = rng.integers(room + 1, size=(_TRIES, 2))
    windows = [(slice(y, y + height), slice(x, x + width)) for y, x in corners]
    free = [window for window in windows if not taken[window].any()]
    if smooth:
        free.sort(key=lambda window: _roughness(pixels[window]))
    return _Spot(free[0], affine.translation(*-extent[:2]) @ matrix) if free else None


def _roughness(area: np.ndarray) -> float:
    return float(cv2.meanStdDev(area)[1].mean())


def _pose(shape: tuple[int, ...], style: Style, rng: np.random.Generator) -> np.ndarray:
    """A wall seen from one side narrows, slopes and recedes, while its uprights stay upright."""
    scale = style.letter_height / CAPITAL * np.exp(style.spread * max(rng.normal(), -1.6))
    aside = style.slant * rng.random() ** 1.5
    narrowing = log_uniform(rng, 0.7, 1.4) * (1 - 0.5 * aside)
    view = affine.scaling(scale * narrowing, scale)
    view[1, 0] = scale * narrowing * aside * rng.uniform(-0.75, 0.75)
    view[2, 0] = aside * rng.uniform(-0.5, 0.5) / max(shape)
    roll = style.slant * rng.normal(0, 25 if rng.random() < 0.06 else 4)
    return affine.rotation(roll) @ view @ affine.translation(-shape[1] / 2, -shape[0] / 2)


def _through(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    depth = points @ homography[2, :2] + homography[2, 2]
    return (affine.apply(homography, points) / depth[..., None]).astype(np.float32)


def _project(layer: np.ndarray, homography: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Draws at twice the size and averages, or thin strokes would break up."""
    doubled = affine.translation(-0.5, -0.5) @ affine.scaling(2, 2) @ homography
    fine = cv2.warpPerspective(
        layer, doubled @ affine.translation(0.5, 0.5), (2 * size[1], 2 * size[0])
    )
    return cv2.resize(fine, size[::-1], interpolation=cv2.INTER_AREA)


def _paint(area: np.ndarray, coverage: np.ndarray, rgb: np.ndarray, opacity: float = 1) -> None:
    alpha = coverage * np.float32(opacity / 255)
    area[:] = cv2.blendLinear(np.full_like(area, rgb), area, alpha, 1 - alpha)
