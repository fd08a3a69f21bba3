"""The one view of a data set, whether it is stored as records or in its original format."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from s4jax.data import schema
from s4jax.structures import Example, State

INDEX = np.dtype(
    [
        ("height", "<i4"),
        ("width", "<i4"),
        ("objects", "<i4"),
        ("positives", "<i4"),
        ("shaped", "<i4"),
        ("digest", "<u8"),
        ("labels", "<u8"),
    ]
)


def index_row(example: Example) -> tuple[int, ...]:
    """What jobs must know about an example without reading it, as a row of `INDEX`: its size,
    how many objects, positives and positives with a shape it has, a hash of its image and a
    hash of all the rest."""
    positives = example.objects.shapes[example.objects.states == State.POSITIVE]
    shaped = sum(shape is not None for shape in positives)
    hashes = _hash(example.image), _hash(schema.serialise_labels(example))
    return example.height, example.width, len(example.objects), len(positives), shaped, *hashes


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def fingerprint(index: np.ndarray, classes: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(list(classes)).encode() + index.tobytes()).hexdigest()


def default_ids(classes: Sequence[str]) -> tuple[int, ...]:
    """Category ids for classes that came with none."""
    return tuple(range(1, len(classes) + 1))


@dataclasses.dataclass(frozen=True)
class Problem:
    """Something in a user's files that was skipped or mended."""

    kind: str
    """What was wrong and what was done about it. Problems of one kind share these words."""
    place: str
    count: int = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Examples in a fixed order, read on demand from any thread."""

    name: str
    """What messages call it: its path."""
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]
    """Each class's id in the original files, for export."""
    index: np.ndarray
    """One `INDEX` row an example."""
    fingerprint: str
    """A hash of the images, labels and classes, whatever their path."""
    read: Callable[[int], Example]
    problems: tuple[Problem, ...] = ()
    """What was skipped or mended while the original files were read."""

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Example]:
        return map(self.read, range(len(self)))

    def subset(self, rows: np.ndarray) -> "Dataset":
        """The examples at the given positions."""
        return dataclasses.replace(
            self,
            index=self.index[rows],
            fingerprint=hashlib.sha256(self.fingerprint.encode() + rows.tobytes()).hexdigest(),
            read=lambda position: self.read(int(rows[position])),
        )


def from_examples(name: str, examples: Iterable[Example], classes: Sequence[str]) -> Dataset:
    """A data set held in memory."""
    held = list(examples)
    index = np.array([index_row(example) for example in held], INDEX)
    identity = fingerprint(index, classes)
    return Dataset(name, tuple(classes), default_ids(classes), index, identity, held.__getitem__)
