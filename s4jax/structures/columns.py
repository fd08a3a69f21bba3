"""Tables of objects, stored one array to a column."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from s4jax.geometry.shapes import Shape


def shape_column(shapes: Iterable[Shape | None]) -> np.ndarray:
    return np.fromiter(shapes, dtype=object)


@dataclasses.dataclass(frozen=True, eq=False)
class Columns:
    """The columns that labels and detections share."""

    boxes: np.ndarray
    """float32 [n, 4]."""
    classes: np.ndarray
    """int32 [n], positions in a list of class names. Background has no number."""
    scores: np.ndarray
    """float32 [n], as the detector gave them; 1 for human labels."""
    shapes: np.ndarray
    """object [n]: a `Shape`, or None where there is only the box."""
    selector: np.ndarray
    """float32 [n, 3]: a selective net's probabilities by `State`; NaN without one."""

    @classmethod
    def of(cls, boxes: Any = (), classes: Any = 0, **columns: Any) -> Self:
        """Builds a table from lists or arrays. One value fills its whole column."""
        boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
        shapes = shape_column(columns.pop("shapes", [None] * len(boxes)))
        blanks = cls._blank_columns()
        filled = {name: blank.repeat(len(boxes), axis=0) for name, blank in blanks.items()}
        for name, value in {"classes": classes, **columns}.items():
            np.copyto(filled[name], value, casting="unsafe")
        return cls(boxes=boxes, shapes=shapes, **filled)

    @classmethod
    @functools.cache
    def _blank_columns(cls) -> dict[str, np.ndarray]:
        """Each with one row."""
        return {name: np.array([value]) for name, value in cls._blank_row().items()}

    @classmethod
    def _blank_row(cls) -> dict[str, Any]:
        return {
            "classes": np.int32(0),
            "scores": np.float32(1),
            "selector": np.full(3, np.nan, np.float32),
        }

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """The rows that a mask, an index array or a slice picks."""
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        """The rows of one or more tables, in order."""
        first = tables[0]
        columns = {name: [getattr(table, name) for table in tables] for name in vars(first)}
        return type(first)(**{name: np.concatenate(parts) for name, parts in columns.items()})

    def split(self, owners: np.ndarray, count: int) -> list[Self]:
        """`count` tables, each with the rows that have its position in `owners`."""
        ordered = self[np.argsort(owners, kind="stable")]
        ends = np.bincount(owners, minlength=count).cumsum().tolist()
        return [ordered[start:end] for start, end in itertools.pairwise([0, *ends])]

    def __add__(self, other: Self) -> Self:
        return self.join([self, other])

    def replace(self, **columns: Any) -> Self:
        return dataclasses.replace(self, **columns)
