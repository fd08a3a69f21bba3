"""Made-up words, set in lines."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from s4jax.data.synth.fonts import CAPITAL, Font
from s4jax.data.synth.style import Style

# Repeats make a piece more common.
_ONSETS = "b c c d f g h j k l l m m n p p q r r s s s t t v w x y z ch sh th st br tr pl".split()  # noqa: SIM905
_VOWELS = "a a a e e e e i i o o u y ea oo ou ai".split()  # noqa: SIM905
_CODAS = "- - - - - - n n r r s s t l l m d x ng ck nt".replace("-", "").split(" ")
_NUMBERS = ("${}", "{}%", "{}.90", "{}-24", "{}", "{}00")
_CASES = (str.upper, str.upper, str.upper, str.title, str.title, str.lower)


class Ink(NamedTuple):
    """A flat design, in which a capital is about `CAPITAL` pixels high."""

    coverage: np.ndarray
    """uint8 [height, width]."""
    words: np.ndarray
    """[words, 4]: the box around each word's strokes."""


def text(fonts: Sequence[Font], style: Style, rng: np.random.Generator) -> Ink:
    """A heading, and perhaps smaller lines below it."""
    lines = []
    for number in range(min(rng.geometric(0.5), style.lines)):
        if number == 0 or rng.random() < 0.3:
            font, case = _pick(fonts, rng), _pick(_CASES, rng)
        words = [case(_word(rng)) for _ in range(min(rng.geometric(0.55), style.words))]
        line = _line(words, font, rng)
        lines.append(_scaled(line, rng.uniform(0.55, 1)) if number and rng.random() < 0.6 else line)
    return _stacked(lines, int(CAPITAL * rng.uniform(0.1, 0.6)), _pick((0, 0.5, 0.5), rng))


def _pick[T](options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.integers(len(options)))]


def _word(rng: np.random.Generator) -> str:
    if rng.random() < 0.1:
        return _pick(_NUMBERS, rng).format(rng.integers(10, 100))
    syllables = "".join(
        _pick(pieces, rng) for _ in range(4) for pieces in (_ONSETS, _VOWELS, _CODAS)
    )
    start = int(rng.random() < 0.2)
    ending = _pick(("'s", "!", "."), rng) if rng.random() < 0.05 else ""
    return syllables[start : start + min(3 + rng.poisson(2.8), 12)] + ending


def _line(words: Sequence[str], font: Font, rng: np.random.Generator) -> Ink:
    bolder = _pick((0, 0, 1, 2, 3), rng)
    tracking = bolder + CAPITAL * (rng.exponential(0.06) - 0.03)
    space = CAPITAL * rng.uniform(0.28, 0.6) + tracking
    widest = max(glyph.advance + glyph.ink.shape[1] for glyph in font.glyphs.values())
    length = sum(len(word) + 1 for word in words) * (widest + abs(tracking)) + 4 * CAPITAL
    coverage, pen, boxes = np.zeros((5 * CAPITAL, int(length)), np.uint8), 2.0 * CAPITAL, []
    for word in words:
        extents = []
        for glyph in map(font.glyphs.__getitem__, word):
            x, y = max(int(pen) + glyph.left, 0), max(3 * CAPITAL + glyph.top, 0)
            area = coverage[y : y + glyph.ink.shape[0], x : x + glyph.ink.shape[1]]
            np.maximum(area, glyph.ink[: len(area)], out=area)
            left, top, width, height = cv2.boundingRect(glyph.ink[: len(area)])
            extents.append([x + left, y + top, x + left + width, y + top + height])
            pen += glyph.advance + tracking
        boxes.append([*np.min(extents, axis=0)[:2], *np.max(extents, axis=0)[2:] + bolder])
        pen += space
    corner, end = np.min(boxes, axis=0)[:2], np.max(boxes, axis=0)[2:]
    coverage = coverage[corner[1] : end[1], corner[0] : end[0]]
    pen_tip = np.ones((bolder + 1, bolder + 1), np.uint8)
    return Ink(cv2.dilate(coverage, pen_tip, anchor=(bolder, bolder)), boxes - np.tile(corner, 2))


def _scaled(ink: Ink, scale: float) -> Ink:
    coverage = cv2.resize(ink.coverage, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Ink(coverage, ink.words * scale)


def _stacked(lines: Sequence[Ink], leading: int, alignment: float) -> Ink:
    width = max(line.coverage.shape[1] for line in lines)
    rows, words, top = [], [], 0
    for line in lines:
        spare = width - line.coverage.shape[1]
        left = int(alignment * spare)
        rows.append(np.pad(line.coverage, [(0, leading), (left, spare - left)]))
        words.append(np.add(line.words, [left, top, left, top]))
        top += len(rows[-1])
    return Ink(np.concatenate(rows)[: top - leading], np.concatenate(words))
