"""What a format's reader is asked for, and what it gives back."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from etils import epath

from s4jax.data.dataset import Problem
from s4jax.data.formats.tree import Tree
from s4jax.data.images import UnreadableImage
from s4jax.errors import InputError, is_transient
from s4jax.structures import Objects, Source

UNLISTED_IMAGE = "image is not in the label file: left out"


class SplitRequiredError(InputError):
    """The data set has several splits, and the request selects none of them."""

    def __init__(self, message: str, split_names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.split_names = tuple(split_names)


@dataclass(frozen=True)
class Request:
    source: epath.Path
    labels: epath.Path | None = None
    split: str | None = None
    rows: slice = field(default_factory=lambda: slice(None))
    """The entries that will be used. A reader lists them all, but need prepare only these."""
    frame_size: tuple[float, float] | None = None
    """The height and width that a video's labels refer to, if not its own."""

    @functools.cached_property
    def files(self) -> Tree:
        return Tree.of(self.source)

    @functools.cached_property
    def label_files(self) -> Tree:
        return self.files if self.labels is None else Tree.of(self.labels)

    def require_labels(self, usual: str, *patterns: str) -> list[str]:
        """The label files that fit the first of `patterns` that any file fits."""
        for pattern in patterns:
            if names := self.label_files.matching(pattern):
                return names
        raise InputError(f"{self.labels or self.source}: holds no {usual} files")

    def choose_split[T](self, splits: Mapping[str, T]) -> T:
        """The split that was asked for, or the only one."""
        if self.split is None and len(splits) == 1:
            return next(iter(splits.values()))
        if self.split is None or self.split not in splits:
            cause = f"has no split {self.split!r}" if self.split else "has several splits"
            advice = f"import it with --split set to one of {', '.join(splits)}"
            message = f"{self.source}: {cause}; {advice if splits else 'it has none'}"
            raise InputError(message) if self.split else SplitRequiredError(message, splits)
        return splits[self.split]


@dataclass(frozen=True)
class Labels:
    """One image's labels as their file states them, flaws included."""

    place: str
    objects: Objects
    places: Sequence[str]
    """Where each object is stated."""
    size: tuple[float, float] | None = None
    """The image's height and width, if they are stated."""
    on_stored_pixels: bool = False
    """Whether the format pays no heed to EXIF orientation."""
    scripts: Sequence[str] = ()
    """Each object's writing system, in a format that states it."""
    problems: Sequence[Problem] = ()
    """Fields that the reader skipped or reinterpreted."""


@dataclass(frozen=True)
class Entry:
    """An image and its labels, neither read yet."""

    place: str
    source: Source
    image: Callable[[], bytes]
    labels: Callable[[], Labels] | None
    """None if nobody labelled the image, which is not the same as finding nothing in it."""


@dataclass(frozen=True)
class Listing:
    entries: Sequence[Entry]
    classes: tuple[str, ...] = ()
    category_ids: tuple[int, ...] = ()
    problems: tuple[Problem, ...] = ()
    scripts: tuple[str, ...] = ()


def file_entry(folder: Tree, name: str, labels: Callable[[], Labels] | None, id: str = "") -> Entry:
    path = folder.root / name
    return Entry(str(path), Source(name, id), functools.partial(read_image, path), labels)


def pair(folder: Tree, label_files: Mapping[str, epath.Path]) -> dict[str, epath.Path]:
    """Takes label files by the name they give their image, and returns them by its real name."""
    paired: dict[str, epath.Path] = {}
    for stated, path in label_files.items():
        name = folder.find_image(stated, str(path))
        if paired.setdefault(name, path) != path:
            raise InputError(f"{path}: labels {folder.root / name}, and so does {paired[name]}")
    return paired


def read_image(path: epath.Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        if is_transient(error):
            raise
        raise UnreadableImage(error.strerror) from error
