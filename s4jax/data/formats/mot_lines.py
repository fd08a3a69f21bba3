"""The lines of MOTChallenge's label and result files."""

import csv
from typing import NamedTuple

import numpy as np
from etils import epath

from s4jax.data.formats import limits, text_lines
from s4jax.errors import InputError

_COLUMNS = "frame,id,left,top,width,height,score"


class Line(NamedTuple):
    place: str
    frame: int
    """From 0, although the file counts from 1."""
    track: int
    box: tuple[float, float, float, float]
    score: float
    """In ground truth, 0 for a box that is not to be considered."""
    rest: list[str]


def read(path: epath.Path) -> list[Line]:
    lines = text_lines.read(path, limits.MAX_LARGE_FILE)
    placed = ((f"{path}, line {number}", line) for number, line in lines)
    rows = ((place, _fields(line, place)) for place, line in placed)
    return [
        _parse(fields, place)
        for place, fields in rows
        if fields and fields[0].strip().lower() != "frame"
    ]


def _fields(line: str, place: str) -> list[str]:
    """Spreadsheets add quotes, and commas at the end."""
    try:
        return next(csv.reader([line.rstrip(", \t")], skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{place}: expected {_COLUMNS}: {error}") from error


def _parse(fields: list[str], place: str) -> Line:
    try:
        frame, track, left, top, width, height, score = values = [*map(float, fields[:7])]
    except ValueError as error:
        found = ",".join(fields)[:80]
        raise InputError(
            f"{place}: expected seven numbers between commas, {_COLUMNS}, found {found!r}"
        ) from error
    if not np.isfinite(values).all() or min(width, height) < 0:
        raise InputError(f"{place}: not a box and a score: a size is negative or not finite")
    if not (frame.is_integer() and track.is_integer() and abs(track) < 2**31):
        raise InputError(f"{place}: frame {frame:g} and id {track:g} must be 32-bit integers")
    box = left, top, left + width, top + height
    return Line(place, int(frame) - 1, int(track), box, score, fields[7:])
