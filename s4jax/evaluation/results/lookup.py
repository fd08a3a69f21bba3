"""Finds the image and the class that a result means."""

import collections
import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from etils import epath

from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.tree import stem
from s4jax.errors import InputError
from s4jax.evaluation.truth import Truth
from s4jax.structures import Source


def image_name(source: Source) -> PurePosixPath:
    """The file's path without its extension, plus the frame's number if it is a video."""
    return PurePosixPath(stem(source.file) + ("" if source.frame < 0 else f"_{source.frame:06d}"))


def plain_id(value: object) -> str:
    """One spelling for `5`, `"5"`, VOC's `"000005"` and the `5.0` of a NumPy row."""
    if isinstance(value, int):
        return str(value)
    digits = str(value).removesuffix(".0")
    return (digits.lstrip("0") or "0") if digits.isdecimal() else str(value)


def class_number(name: str, classes: Sequence[str], place: str) -> int:
    if name not in classes and (name := tidy(str(name))) not in classes:
        raise InputError(f"{place}: the data has no class {name!r}, only {', '.join(classes)}")
    return classes.index(name)


class Images:
    """Each method gives a position in `truths`, or raises an error that starts with `place`."""

    def __init__(self, truths: Sequence[Truth]) -> None:
        self._sources = [truth.source for truth in truths]

    def by_id(self, image_id: int | str, place: str) -> int:
        """An image with no id of its own goes by its file's stem."""
        return self._only(self._ids.get(plain_id(image_id), []), f"id {image_id!r}", place)

    def by_source(self, source: Source, place: str) -> int:
        exact = self._files.get(f"{source.file}#{source.frame}")
        if exact:
            return self._only(exact, f"name {source.file!r}", place)
        return self.by_name(image_name(source), place)

    def by_name(self, name: PurePosixPath, place: str) -> int:
        """Failing an exact match, either side may lack the other's leading folders."""
        namesakes = self._stems.get(name.name, [])
        exact = [row for row in namesakes if self._names[row] == name]
        rows = exact or [row for row in namesakes if _end_alike(self._names[row], name)]
        return self._only(rows, f"name {str(name)!r}", place)

    def match_files(
        self, directory: epath.Path, file_names: Iterable[str], prefix_pattern: str
    ) -> dict[int, epath.Path]:
        """Returns per-image result files by image index, ignoring `prefix_pattern` in names."""
        paths: dict[int, epath.Path] = {}
        for name in file_names:
            path, image = directory / name, re.sub(prefix_pattern, "", stem(name))
            index = self.by_name(PurePosixPath(image), str(path))
            if index in paths:
                image = self._sources[index].file
                raise InputError(f"{paths[index]} and {path} are both for {image}")
            paths[index] = path
        return paths

    @functools.cached_property
    def _names(self) -> list[PurePosixPath]:
        return [image_name(source) for source in self._sources]

    @functools.cached_property
    def _ids(self) -> dict[str, list[int]]:
        return _group(plain_id(source.id or image_name(source).name) for source in self._sources)

    @functools.cached_property
    def _files(self) -> dict[str, list[int]]:
        return _group(f"{source.file}#{source.frame}" for source in self._sources)

    @functools.cached_property
    def _stems(self) -> dict[str, list[int]]:
        return _group(name.name for name in self._names)

    def _only(self, rows: list[int], key: str, place: str) -> int:
        if not rows:
            raise InputError(f"{place}: the data has no image with the {key}")
        if len(rows) > 1:
            first, second = (self._sources[row].file for row in rows[:2])
            raise InputError(f"{place}: the {key} fits both {first} and {second}")
        return rows[0]


def _group(keys: Iterable[str]) -> dict[str, list[int]]:
    rows = collections.defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows


def _end_alike(a: PurePosixPath, b: PurePosixPath) -> bool:
    return all(x == y for x, y in zip(a.parts[::-1], b.parts[::-1], strict=False))
