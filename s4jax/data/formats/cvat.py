"""CVAT's own XML, "for images" and "for video": `annotations.xml`, with `images/` or a video."""

import collections
import functools
import posixpath
import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from s4jax.data.dataset import default_ids
from s4jax.data.formats import clues, tracks
from s4jax.data.formats.cvat_file import Frame, LabelFile
from s4jax.data.formats.listing import Entry, Labels, Listing, Request, file_entry
from s4jax.data.formats.tree import Tree, is_image, stem
from s4jax.errors import InputError

_USUAL_FILE = "annotations.xml"


def recognises(request: Request) -> bool:
    return bool(_candidates(request))


def read(request: Request) -> Listing:
    names = _candidates(request) or request.require_labels("XML", r"\.xml$")
    splits = {}
    for name in names:
        file = LabelFile(request.label_files.root / name)
        own = stem(name).removesuffix("/annotations") if len(names) > 1 else ""
        for subset, images in _subsets(file).items():
            splits[posixpath.join(own, subset).strip("/") or "default"] = name, file, subset, images
    name, file, subset, images = request.choose_split(splits)
    files = request.files
    if request.labels is None and not request.source.is_dir():
        files = Tree.of(request.source.parent)
    folder = _image_folder(files, posixpath.dirname(name), subset, list(_subsets(file)))
    if not folder.names and (file.video or not images or tracks.is_one_video(request)):
        entries, frames = _on_video(request, file)
    else:
        found = _named(folder, file, images) if images else _numbered(folder, file)
        readers = {own: functools.partial(file.labels, frame) for own, frame in found.items()}
        entries = [file_entry(folder, own, readers.get(own)) for own in folder.names]
        frames = list(found.values())
    classes = tuple(file.classes)
    return Listing(entries, classes, default_ids(classes), file.problems(frames))


def _candidates(request: Request) -> list[str]:
    """An XML file with an image's name is VOC's."""
    names = request.label_files.matching(r"\.xml$")
    voc = set(clues.named_after_images(request, names))

    def is_cvat(name: str) -> bool:
        if clues.any_holds(request, [name], r"<annotations[\s>]"):
            return True
        return posixpath.basename(name) == _USUAL_FILE

    return [name for name in names if name not in voc and is_cvat(name)]


def _subsets(file: LabelFile) -> dict[str, list[Element]]:
    """A project's export has several."""
    subsets = collections.defaultdict(list)
    for image in file.images:
        subsets[image.get("subset", "")].append(image)
    return subsets or {"": []}


def _image_folder(files: Tree, beside: str, subset: str, subsets: Sequence[str]) -> Tree:
    """Each task of an export has its images beside its labels."""
    own = tuple(name for name in files.names if name.startswith(f"{beside}/") and is_image(name))
    return Tree(files.root, own or files.names).images(subset, subsets)


def _named(folder: Tree, file: LabelFile, images: Sequence[Element]) -> dict[str, Frame]:
    found: dict[str, Frame] = {}
    for image in images:
        frame = file.frame(image)
        name = folder.find_image(image.get("name", ""), frame.place)
        if found.setdefault(name, frame) is not frame:
            raise InputError(f"{frame.place}: labels {name}, and so does an earlier <image>")
    return found


def _numbered(folder: Tree, file: LabelFile) -> dict[str, Frame]:
    """The frames that were saved with a video's labels."""
    numbers, stated = file.by_number()
    for number, frame in stated.items():
        folder.find_image(f"frame_{number:06d}", frame.place)
    matches = {own: re.fullmatch(r"frame_(\d+)", clues.last_stem(own)) for own in folder.names}
    saved = {own: int(match[1]) for own, match in matches.items() if match}
    return {own: _frame(file, stated, n) for own, n in saved.items() if n in numbers}


def _on_video(request: Request, file: LabelFile) -> tuple[list[Entry], list[Frame]]:
    """Only the frames of the task or job. Nobody looked at the others."""
    clips = tracks.find_clips(request, frame_folders=False)
    fitting = [own for own in clips if clues.last_stem(own.name) == clues.last_stem(file.video)]
    clip = tracks.choose_clip(request, file.path, clips, fitting, ())
    numbers, stated = file.by_number()
    if numbers and not 0 <= numbers[0] <= numbers[-1] < clip.length:
        raise InputError(
            f"{file.path}: labels frames {numbers[0]} to {numbers[-1]}, but those of {clip.name} "
            f"are 0 to {clip.length - 1}"
        )

    def labels(number: int) -> Labels:
        return file.labels(_frame(file, stated, number))

    entries = tracks.entries([(clip, n) for n in numbers], request.rows, {clip.name: labels})
    return entries, [_frame(file, stated, number) for number in numbers]


def _frame(file: LabelFile, stated: Mapping[int, Frame], number: int) -> Frame:
    return stated.get(number) or Frame(f"{file.path}, frame {number}", None, ())
