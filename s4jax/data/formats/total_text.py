"""Total-Text: a polygon for each word, in the official `poly_gt_NAME.txt` or as comma-separated
lines in `NAME.jpg.txt`."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from etils import epath

from s4jax.data.formats import clues, scene_text, text_lines
from s4jax.data.formats.listing import Labels, Listing, Request
from s4jax.errors import InputError

_OFFICIAL_FILE = r"(^|/)poly_gt_[^/]*\.txt$"
_MATLAB_FILE = r"(^|/)(poly_gt_|gt_img)[^/]*\.mat$"
_OFFICIAL_WORD = re.compile(
    r"x: ?\[\[([^]]*)\]\] ?, ?y: ?\[\[([^]]*)\]\] ?, ?ornt: ?\[([^]]*)\] ?, ?"
    r"transcriptions: ?\[((?:(?!x: ?\[\[).)*)\],?"
)
# No coordinate has a leading zero, but the end of a word such as 100,000 does.
_COORDINATE = r'"?-?(?:0|[1-9][0-9]*)(?:\.[0-9]*)?(?:[eE][+-][0-9]+)?"?'
# Fractions of the image are YOLO's.
_CLUE = rf"(?m)^\s?(x: ?\[\[|(?!.*(, ?0\.\d*[1-9]|\d[eE]-))({_COORDINATE} *, *){{6}})"
_ILLEGIBLE = ("#", "###")


class _Word(NamedTuple):
    place: str
    points: np.ndarray
    ignored: bool


def recognises(request: Request) -> bool:
    if request.label_files.matching(f"{_OFFICIAL_FILE}|{_MATLAB_FILE}"):
        return True
    return clues.any_holds(request, clues.text_files(request), _CLUE)


def read(request: Request) -> Listing:
    found = request.label_files
    names = found.matching(_OFFICIAL_FILE) or found.matching(r"(^|/)gt_[^/]*\.txt$|\.jpg\.txt$")
    if not names and found.matching(_MATLAB_FILE):
        raise InputError(f"{found.root}: holds Total-Text's .mat labels; download its .txt ones")
    return scene_text.listing(request, names or clues.label_files(request, _CLUE), _labels)


def _labels(path: epath.Path) -> Labels:
    stated = (own for own in text_lines.read(path) if own[1].strip(", "))
    lines = [(f"{path}, line {number}", line.strip()) for number, line in stated]
    is_official = lines and lines[0][1].startswith("x:")
    words = list(_official_words(lines) if is_official else _plain_words(lines))
    objects = scene_text.words([own.points for own in words], [own.ignored for own in words])
    return Labels(str(path), objects, [own.place for own in words], on_stored_pixels=True)


def _official_words(lines: list[tuple[str, str]]) -> Iterator[_Word]:
    """The files are printed NumPy arrays, so a long polygon runs over several lines."""
    starts = [row for row, (_, line) in enumerate(lines) if line.startswith("x:")]
    for start, end in itertools.pairwise([*starts, len(lines)]):
        place = lines[start][0]
        text = " ".join(piece for _, line in lines[start:end] for piece in line.split())
        if not (found := _OFFICIAL_WORD.fullmatch(text)):
            raise InputError(
                f"{place}: expected x: [[…]], y: [[…]], ornt: […], transcriptions: […], "
                f"found {text[:80]!r}"
            )
        x, y = (found[axis].replace(",", " ").split() for axis in (1, 2))
        orientation, word = (found[group].removeprefix("u").strip("'\"") for group in (3, 4))
        yield _Word(place, _points(x, y, place), orientation == "#" or word in _ILLEGIBLE)


def _plain_words(lines: list[tuple[str, str]]) -> Iterator[_Word]:
    """The last field always belongs to the word, which may be a number and may hold commas."""
    rows = [[field.strip() for field in line.split(",")] for _, line in lines]
    counts = [len(list(itertools.takewhile(_is_coordinate, row))) for row in rows]
    # Receipts are annotated with rectangles, and their text often starts with "12,14,".
    has_only_rectangles = all(map(_starts_with_rectangle, rows)) and (
        len(rows) > 1 or counts == [9]
    )
    if has_only_rectangles:
        counts = [8] * len(rows)
    elif rows and all(n == len(row) and n % 2 == 0 for n, row in zip(counts, rows, strict=True)):
        raise InputError(
            f"{lines[0][0]}: cannot tell whether the last two numbers are a point or a word; "
            "end each line with its word, and put a word such as 1,500 in quotes"
        )
    for (place, line), row, count in zip(lines, rows, counts, strict=True):
        if not has_only_rectangles:
            is_mistyped = _hides_points(row, count)
            count = min(count, len(row) - 1) // 2 * 2
            if not count or is_mistyped:
                raise InputError(
                    f"{place}: expected x1,y1,x2,y2,…,word, found {line[:80]!r}; if every line "
                    "has four corners and then its text, use --format=icdar"
                )
        numbers = [field.strip('"') for field in row[:count]]
        word = ",".join(row[count:]).strip('", ').removeprefix("####")
        yield _Word(place, _points(numbers[::2], numbers[1::2], place), word in _ILLEGIBLE)


def _starts_with_rectangle(fields: list[str]) -> bool:
    """Returns whether the first eight fields are an axis-aligned rectangle, from its top left."""
    if len(fields) < 8 or not all(map(_is_coordinate, fields[:8])):
        return False
    x1, y1, x2, y2, x3, y3, x4, y4 = (float(field.strip('"')) for field in fields[:8])
    return x1 == x4 <= x2 == x3 and y1 == y2 <= y3 == y4


def _hides_points(row: list[str], count: int) -> bool:
    """Whether what follows `count` coordinates is a mistyped one rather than the word."""
    rest = row[count:]
    if not any(rest[1:]) or rest[0].startswith('"') or rest[0].isdecimal():
        return False
    return count % 2 == 1 or any(map(_is_coordinate, rest[1:-1]))


def _is_coordinate(field: str) -> bool:
    return bool(re.fullmatch(_COORDINATE, field)) and field.count('"') != 1


def _points(x: list[str], y: list[str], place: str) -> np.ndarray:
    if not x or len(x) != len(y):
        raise InputError(f"{place}: has {len(x)} values of x and {len(y)} of y")
    try:
        return np.asarray_chkfinite([x, y], float).T
    except ValueError as error:
        raise InputError(f"{place}: a coordinate is not a number: {error}") from error
