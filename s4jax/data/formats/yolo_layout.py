"""Which images a YOLO split holds, and which label file belongs to each."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence

from s4jax.data.dataset import Problem
from s4jax.data.formats import clues, limits, text_lines
from s4jax.data.formats.listing import Request
from s4jax.data.formats.tree import Tree, is_image, stem
from s4jax.data.formats.yolo_settings import Settings
from s4jax.errors import InputError

_TWIN_FOLDERS = ("", ".", "..", "images", "jpegimages", "labels")


@dataclasses.dataclass(frozen=True)
class Split:
    images: Sequence[str]
    labels: Mapping[str, str]
    """Each label file's name, by its image's."""
    is_stated: bool
    """Whether a file says that these images make the split, with labels or without."""
    others: Sequence[str]
    """Images that nobody labelled, beside the only split."""
    problems: tuple[Problem, ...]


@dataclasses.dataclass(frozen=True)
class _Members:
    folders: Sequence[str] = ()
    """As `_key` spells them."""
    listed: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The place that lists each image."""

    def in_folders(self, names: Iterable[str]) -> list[str]:
        return [own for own in names if any(f"{each}/" in _key(own) for each in self.folders)]

    def labels(self, names: Sequence[str]) -> list[str]:
        stems, inside = set(map(clues.last_stem, self.listed)), set(self.in_folders(names))
        return [own for own in names if own in inside or _has_image_in(own, stems)]


def choose(request: Request, labels: Sequence[str], settings: Mapping[str, Settings]) -> Split:
    """Splits are those of `data.yaml`, or else lists of images, or else folders such as `val`."""
    images = list(filter(is_image, request.files.names))
    lists = _lists(request.label_files, labels)
    stated = _stated(settings.values(), lists, [*labels, *images]) or lists
    splits = stated or _folders(labels)
    members = request.choose_split(splits) if splits or request.split else _Members([""])
    inside = members.in_folders(images)
    finder = _Finder(request.files, inside if inside and not members.listed else images)
    listed = [finder.find(name, place) for name, place in members.listed.items()]
    paired: dict[str, str] = {}
    root = request.label_files.root
    for name in members.labels(labels):
        image = finder.find(name, str(root / name))
        if paired.setdefault(image, name) != name:
            raise InputError(f"{root / name}: labels {image}, and so does {paired[image]}")
    chosen = dict.fromkeys([*listed, *inside] or paired)
    used = {name for own in (members, *splits.values()) for name in own.labels(labels)}
    unused = [str(root / name) for name in labels if name not in used]
    problems = tuple(Problem("label file is in no split: left out", place) for place in unused)
    # Where a split was chosen, the others may be another split's, and must not reach a pool.
    left_out = {image_stem for path in unused for image_stem in clues.iterate_image_stems(path)}
    others = [] if request.split else [name for name in images if name not in chosen]
    others = [name for name in others if clues.last_stem(name) not in left_out]
    return Split(list(chosen), paired, bool(stated), others, problems)


def _key(path: str) -> str:
    """`images/val/a`, `val/labels/a` and `./val/a` are all `/val/a`."""
    *folders, last = path.replace("\\", "/").split("/")
    return "/".join(["", *(own for own in folders if own.lower() not in _TWIN_FOLDERS), last])


def _has_image_in(label_name: str, image_stems: set[str]) -> bool:
    return not image_stems.isdisjoint(clues.iterate_image_stems(label_name))


def _lists(files: Tree, labels: Sequence[str]) -> dict[str, _Members]:
    lists, known = {}, set(labels)
    for name in files.matching(r"\.txt$"):
        path = files.root / name
        if name not in known and is_image(re.split("[\r\n]", clues.head(path))[0].strip()):
            lines = text_lines.read(path, limits.MAX_LARGE_FILE)
            listed = {line.strip(): f"{path}, line {number}" for number, line in lines}
            short = clues.last_stem(name)
            lists[stem(name) if short in lists else short] = _Members(listed=listed)
    return lists


def _stated(
    settings: Iterable[Settings], lists: Mapping[str, _Members], names: Sequence[str]
) -> dict[str, _Members]:
    """Exports name splits that they do not hold, and those are left out."""
    present = {_key(name).rpartition("/")[0] + "/" for name in names}
    splits = {}
    for split, paths in (item for own in settings for item in own.splits.items()):
        folders: list[str] = []
        listed: dict[str, str] = {}
        for path in filter(None, paths):
            if not path.lower().endswith(".txt"):
                folders += _folder(path, present)
            elif own := lists.get(stem(path)) or lists.get(clues.last_stem(path)):
                listed |= own.listed
        if folders or listed:
            splits[split] = _Members(folders, listed)
    return splits


def _folder(path: str, present: set[str]) -> list[str]:
    """The longest end of the path that is here, if any is: its start is another machine's."""
    parts = _key(f"{path}/").split("/")[1:-1]
    ends = ["/" + "/".join(parts[start:]) for start in range(len(parts))] or [""]
    return [end for end in ends if any(f"{end}/" in own for own in present)][:1]


def _folders(labels: Sequence[str]) -> dict[str, _Members]:
    return {split: _Members([f"/{own}"]) for split, own in clues.split_folders(labels).items()}


class _Finder:
    """Finds the image that a label file or a list means, across `images/` and `labels/`."""

    def __init__(self, files: Tree, images: Sequence[str]) -> None:
        self._images = collections.defaultdict(list)
        for name in images:
            self._images[f"{stem(_key(name))[1:]}.jpg"].append(name)
        self._tree = Tree(files.root, tuple(self._images))

    def find(self, name: str, place: str) -> str:
        # `a.webp.txt` labels `a.webp.jpg` by YOLO's rule, and `a.webp` only if that is absent.
        key, other_key = (f"{stem(_key(item))[1:]}.jpg" for item in (name, clues.image_name(name)))
        if key != other_key and not self._tree.match_images(key):
            key = other_key
        found = self._images[self._tree.find_image(key, place)]
        if len(found) > 1:
            raise InputError(f"{place}: its image could be {' or '.join(found)}")
        return found[0]
