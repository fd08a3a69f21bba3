"""COCO: one JSON file for each split, with boxes, polygons and run-length masks."""

import collections

from s4jax.data.dataset import Problem
from s4jax.data.formats import unsupported_formats
from s4jax.data.formats.coco_file import LabelFile
from s4jax.data.formats.lazy import Mapped
from s4jax.data.formats.listing import UNLISTED_IMAGE, Entry, Listing, Request, file_entry
from s4jax.data.formats.tree import Tree, stem
from s4jax.errors import InputError
from s4jax.files import absolute

_USUAL_NAMES = r"(^|/)(annotations/[^/]*|[^/]*(instances|annotations|coco)[^/]*|labels)\.json$"
_FILLERS = {"annotations", "_annotations.coco", "default", "labels"}


def recognises(request: Request) -> bool:
    return any(_is_supported(request, name) for name in _candidates(request))


def read(request: Request) -> Listing:
    names = _candidates(request)
    candidates = [name for name in names if _is_supported(request, name)] or names
    splits = {_split_name(name): name for name in candidates}
    if not splits or len(splits) < len(candidates):
        raise InputError(f"{request.source}: cannot tell which JSON to read; name it with --labels")
    name = request.choose_split(splits)
    path = request.label_files.root / name
    content = LabelFile.read(path)
    folder = _image_files(request).images(_split_name(name), splits)
    found = [folder.find_image(image.file, image.place) for image in content.images]
    listed = set(found)
    if len(listed) < len(found):
        ((twice, _),) = collections.Counter(found).most_common(1)
        first, second, *_ = (row for row, own in enumerate(found) if own == twice)
        raise InputError(f"{path}: images[{first}] and images[{second}] are both {twice}")
    others = [name for name in folder.names if name not in listed]
    # Where a split was chosen, the others may be another split's, and must not reach a pool.
    is_whole = request.source.is_dir() and request.labels is None and request.split is None
    left_out = Problem(UNLISTED_IMAGE, str(path), len(others))

    def entry(row: int) -> Entry:
        if row >= len(found):
            return file_entry(folder, others[row - len(found)], None)
        image = content.images[row]
        return file_entry(folder, found[row], image.labels, image.id)

    entries = Mapped(entry, range(len(found) + is_whole * len(others)))
    problems = content.problems + ((left_out,) if others and not is_whole else ())
    return Listing(entries, content.classes, content.category_ids, problems)


def _candidates(request: Request) -> list[str]:
    """The files that may hold a split. COCO's captions and keypoints lie beside its instances."""
    found = request.label_files
    named = request.labels is not None or not request.source.is_dir()
    instances = found.matching(r"(^|/)instances_[^/]*\.json$")
    # Label Studio puts a notes.json in its YOLO exports.
    return instances or found.matching(r"(?<!\bnotes)\.json$" if named else _USUAL_NAMES)


def _is_supported(request: Request, name: str) -> bool:
    return unsupported_formats.identify_file(request.label_files.root / name) is None


def _split_name(name: str) -> str:
    """`annotations/instances_val2017.json` holds val2017, and `valid/labels.json` holds valid."""
    pieces = [piece.removeprefix("instances_") for piece in stem(name).split("/")]
    return "/".join(piece for piece in pieces if piece.lower() not in _FILLERS) or "default"


def _image_files(request: Request) -> Tree:
    if request.source.is_dir():
        return request.files
    folder = absolute(request.source).parent
    return Tree.of(folder.parent if folder.name.lower() == "annotations" else folder)
