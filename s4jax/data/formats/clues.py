"""What tells formats apart where their files have no fixed names."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator

from etils import epath

from s4jax.data.formats.listing import Request
from s4jax.data.formats.tree import Tree, is_image, iterate_name_variants, stem
from s4jax.errors import InputError, is_transient

_HEAD_BYTES = 2**14
_SAMPLE = 10
_SPLIT_FOLDER = r"(?i)(?:obj_)?((?:train(?:ing)?|val(?:id|idation)?|test(?:ing)?)\d*)(?:_data)?"


def head(path: epath.Path) -> str:
    """The ASCII at the start of a file, so that a wrong encoding cannot hide labels."""
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES).decode("ascii", "ignore").replace("\0", "").strip()
    except OSError as error:
        if is_transient(error):
            raise
        return ""


def any_holds(request: Request, names: Iterable[str], pattern: str) -> bool:
    """Whether `pattern` is found at the head of one of the first label files that are not empty."""
    return any(re.search(pattern, text) for _, text in sample_heads(request.label_files, names))


def sample_heads(files: Tree, names: Iterable[str]) -> Iterator[tuple[epath.Path, str]]:
    """Yields the path and the head of the first `_SAMPLE` files in `names` that are not empty."""
    paths = map(files.root.joinpath, names)
    return itertools.islice(((path, text) for path in paths if (text := head(path))), _SAMPLE)


def last_stem(name: str) -> str:
    return posixpath.basename(stem(name))


def image_name(label: str) -> str:
    """`a.txt` and `a.jpg.txt` both label `a.jpg`."""
    return stem(label) if is_image(stem(label)) else label


def iterate_image_stems(label_name: str) -> Iterator[str]:
    """Yields each base name, without suffix, that the image of a label file may have."""
    for variant in iterate_name_variants(label_name):
        yield last_stem(variant)
        yield last_stem(image_name(variant))


def split_folders(names: Iterable[str]) -> dict[str, str]:
    """The folders such as `val` in which these files lie, by their splits' names."""
    folders = dict.fromkeys(folder for name in names for folder in name.split("/")[:-1])
    matches = filter(None, (re.fullmatch(_SPLIT_FOLDER, folder) for folder in folders))
    return {match[1]: match[0] for match in matches}


def named_after_images(request: Request, names: Iterable[str]) -> list[str]:
    names = list(names)
    images = {last_stem(name) for name in request.files.names if names and is_image(name)}
    return [name for name in names if not images.isdisjoint(iterate_image_stems(name))]


def text_files(request: Request) -> list[str]:
    """Those that may each label an image, by their name or by where they lie."""
    names = request.label_files.matching(r"\.txt$")
    apart = [own for own in names if request.labels is not None or "/labels/" in f"/{own}"]
    return named_after_images(request, names) or apart


def label_files(request: Request, pattern: str) -> list[str]:
    """The text files that are named after an image, or hold `pattern` and so lack their image."""
    texts = request.label_files.matching(r"\.txt$")
    paired = set(named_after_images(request, texts))
    if names := [own for own in texts if own in paired or any_holds(request, [own], pattern)]:
        return names
    raise InputError(f"{request.labels or request.source}: holds no .txt labels for any image")
