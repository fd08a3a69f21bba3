"""The files that name a YOLO data set's classes: `data.yaml`, or a list with a name a line."""

import dataclasses
import posixpath
import re
from collections.abc import Mapping
from typing import Any

import yaml
from etils import epath

from s4jax.data.formats import class_names, limits, text_lines
from s4jax.data.formats.tree import Tree
from s4jax.errors import InputError
from s4jax.files import absolute

_USUAL_NAMES = ("data.yaml", "dataset.yaml", "obj.names", "classes.txt", "_darknet.labels")
USUAL_FILE = rf"(^|/)({'|'.join(map(re.escape, _USUAL_NAMES))})$"
FILE = rf"\.(ya?ml|names)$|{USUAL_FILE}"

_MAX_YAML_BYTES = 10**6
_SPLITS = ("train", "val", "valid", "validation", "test")


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    names: Mapping[int, str]
    splits: Mapping[str, list[str]] = dataclasses.field(default_factory=dict)
    """Each split's folders and lists of images, as paths on the machine that wrote the file."""
    keypoints: bool = False
    """Whether keypoints follow each box."""


def find(files: Tree, named: epath.Path) -> dict[str, Settings]:
    """By their file's name: the file that was `named`, or else all among `files`, or else the
    nearest above them, as when `labels/train` is given alone."""
    names = files.matching(FILE)
    if named.name in names and not named.is_dir():
        names = [named.name]
    if found := {name: own for name in names if (own := _read(files.root / name))}:
        return found
    for folder in list(absolute(files.root).parents)[:2]:
        for path in (folder / name for name in _USUAL_NAMES):
            if path.exists() and (own := _read(path)):
                return {path.name: dataclasses.replace(own, splits={})}
    return {}


def nearest(found: Mapping[str, Settings], root: epath.Path, folder: str) -> Settings:
    """The settings for the label files in `folder`. Each split may have its own."""

    def distance(name: str) -> tuple[int, int]:
        steps = posixpath.relpath(f"/{name}", f"/{folder}").split("/")
        return len(steps) - steps.count(".."), steps.count("..")

    first, *others = sorted(found, key=lambda name: (distance(name), not found[name].keypoints))
    for other in others:
        if distance(other) == distance(first) and found[other].names != found[first].names:
            raise InputError(
                f"{root}: {first} and {other} name different classes; choose one with --labels"
            )
    return found[first]


def _read(path: epath.Path) -> Settings | None:
    """None for YAML about something else."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return Settings(_names([line for _, line in text_lines.read(path)], path))
    try:
        # This loader leaves every value as text. The usual one reads a class `no` as False.
        content = yaml.load(limits.read_bytes(path, _MAX_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from error
    if not isinstance(content, dict) or "names" not in content:
        return None
    splits = {key: _texts(content[key], key, path) for key in content if key.lower() in _SPLITS}
    return Settings(_names(content["names"], path), splits, "kpt_shape" in content)


def _names(stated: Any, path: epath.Path) -> dict[int, str]:
    if isinstance(stated, list):
        stated = {str(number): name for number, name in enumerate(stated)}
    if not stated or not isinstance(stated, dict):
        raise InputError(f"{path}: expected a list of class names")
    if wrong := [key for key in stated if not re.fullmatch("[0-9]{1,9}", key)]:
        raise InputError(f"{path}: names has the key {wrong[0]!r}, which is no class number")
    names = [class_names.tidy(own) for own in _texts(list(stated.values()), "names", path)]
    if wrong := [name for name in names if not name or re.search("[\0\ud800-\udfff]", name)]:
        raise InputError(f"{path}: {wrong[0]!r} is no name for a class")
    return dict(sorted(zip(map(int, stated), names, strict=True)))


def _texts(stated: Any, key: str, path: epath.Path) -> list[str]:
    values = stated if isinstance(stated, list) else [stated]
    if not all(isinstance(value, str) for value in values):
        raise InputError(f"{path}: {key} must hold text, not further lists or keys")
    return values
