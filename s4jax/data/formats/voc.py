"""PASCAL VOC: an XML file for each image, named after it, and splits as lists or folders."""

import functools
import re

from s4jax.data.dataset import Problem, default_ids
from s4jax.data.formats import clues, limits, voc_file
from s4jax.data.formats.listing import Listing, Request, file_entry, pair
from s4jax.data.formats.tree import Tree, is_image

# The last column of a per-class list: whether the image contains the class.
_PRESENCE_FLAG = re.compile(r"\s+(-1|0|1)$")


def recognises(request: Request) -> bool:
    """A stray XML file in a folder of images does not make it a VOC data set."""
    if request.labels is not None:
        return bool(request.label_files.matching(r"\.xml$"))
    names = request.files.matching(r"\.xml$")
    if any("Annotations/" in name for name in names) or clues.named_after_images(request, names):
        return True
    return clues.any_holds(request, names, "<bndbox>")


def read(request: Request) -> Listing:
    every = request.require_labels("XML", r"\.xml$")
    root = request.label_files.root
    # The classes come from every file, so that all splits number them alike.
    classes = sorted({name for own in every for name in voc_file.read_class_names(root / own)})
    lists = request.files.matching(r"(^|/)ImageSets/Main/[^/]*\.txt$")
    folders = {} if lists else clues.split_folders(every)
    images, chosen, strays = request.files, every, []
    if len(folders) > 1 or (folders and request.split):
        split = request.choose_split(folders)
        images = images.images(split, folders.values())
        chosen = Tree(root, tuple(every)).inside(split)
        strays = [str(root / own) for own in every if not clues.split_folders([own])]
    files, folder = request.label_files.only(chosen), images.images("JPEGImages")
    paths = {clues.image_name(name): files.root / name for name in files.names}
    names = list(folder.names)
    if request.split is not None and not folders:
        names = _listed(request, lists, folder)
        listed = set(names)
        paths = {name: paths[name] for name in paths if listed & {*folder.match_images(name)}}
    readers = {
        name: functools.partial(voc_file.read_labels, path, classes)
        for name, path in pair(folder, paths).items()
    }
    entries = [file_entry(folder, name, readers.get(name)) for name in names]
    problems = tuple(Problem("label file is in no split: left out", place) for place in strays)
    return Listing(entries, tuple(classes), default_ids(classes), problems)


def _listed(request: Request, lists: list[str], folder: Tree) -> list[str]:
    """The split's images, in the order of its file."""
    path = request.choose_split(
        {clues.last_stem(name): request.files.root / name for name in lists}
    )
    content = limits.read_bytes(path, limits.MAX_LARGE_FILE)
    lines = content.decode("utf-8-sig", "surrogateescape").splitlines()
    names = [
        _find_listed_image(folder, line.strip(), f"{path}, line {number}")
        for number, line in enumerate(lines, start=1)
        if line.strip()
    ]
    return list(dict.fromkeys(names))


def _find_listed_image(images: Tree, line: str, location: str) -> str:
    """Resolves a line of a split list: a stem or a file name, and optionally a presence flag."""
    for name in (line, _PRESENCE_FLAG.sub("", line)):
        file_name = name if is_image(name) else f"{name}.jpg"
        if images.match_images(file_name):
            break
    return images.find_image(file_name, location)
