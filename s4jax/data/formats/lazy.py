"""Long sequences whose items are in memory only while they are used."""

import array
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any


class Mapped[T](Sequence[T]):
    """`map`, with a length and an index. An item is made anew each time."""

    def __init__(self, function: Callable[[Any], T], items: Sequence[Any]) -> None:
        self._function, self._items = function, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return Mapped(self._function, self._items[at])
        return self._function(self._items[at])

    def __iter__(self) -> Iterator[T]:
        return map(self._function, self._items)


def shelve[T](items: Iterable[T]) -> Sequence[T]:
    """Moves the items to a temporary file, from which any thread may read them."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the sequence)

    def fetch(row: int) -> T:
        return pickle.loads(os.pread(file.fileno(), ends[row + 1] - ends[row], ends[row]))

    weakref.finalize(fetch, file.close)
    ends = array.array("q", [0])
    for item in items:
        ends.append(ends[-1] + file.write(pickle.dumps(item)))
    file.flush()
    return Mapped(fetch, range(len(ends) - 1))
