"""The lines of ICDAR's label and result files: `x1,y1,x2,y2,x3,y3,x4,y4[,rest]`."""

import numpy as np
from etils import epath

from s4jax.data.formats import text_lines
from s4jax.errors import InputError

type Line = tuple[int, np.ndarray, str]
"""Its number, its float32 [4, 2] quadrangle and whatever follows that."""


def read(path: epath.Path) -> list[Line]:
    lines = text_lines.read(path)
    return [(number, *_parse(line, f"{path}, line {number}")) for number, line in lines]


def _parse(line: str, place: str) -> tuple[np.ndarray, str]:
    fields = line.split(",", 8)
    message = f"{place}: expected eight numbers separated by commas, found {line[:80]!r}"
    try:
        corners = np.array([float(field) for field in fields[:8]], np.float32).reshape(4, 2)
    except ValueError as error:
        raise InputError(message) from error
    if not np.isfinite(corners).all():
        raise InputError(message)
    return corners, "".join(fields[8:]).strip()
