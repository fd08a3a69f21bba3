"""The files under a folder, in natural order, and which of them a label means."""

import dataclasses
import functools
import posixpath
import re
import unicodedata
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence

from etils import epath

from s4jax import files
from s4jax.data import images
from s4jax.data.tfds_metadata import SHARD_PREFIX
from s4jax.errors import InputError

_DIGITS = re.compile(r"\d+")
_JUNK = re.compile(
    r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|lost\+found|\$RECYCLE\.BIN|System Volume Information",
    re.IGNORECASE,
)
# Label Studio prepends `<8 hex>-` on upload and `<8 hex>__` on export. A date is not a hash.
_HASH_PREFIX = re.compile(r"(?!(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d-)[0-9a-f]{8}(__|-)")


def natural_key(name: str) -> str:
    """Sorts img_2 before img_10. It is one string, since a sort holds every file's key at once."""

    def by_length(digits: re.Match[str]) -> str:
        number = str(int(digits[0]))
        return f"\0{len(number):04d}{number}"

    return f"{_DIGITS.sub(by_length, name)}\0\0{name}"


def is_image(name: str) -> bool:
    return name.lower().endswith(images.SUFFIXES)


def stem(name: str) -> str:
    """The name without its suffix, spelt the same whichever system wrote it."""
    return posixpath.splitext(_normalize_path(name))[0]


def iterate_name_variants(name: str) -> Iterator[str]:
    """Yields `name`, then the names that the file may have had before a labelling tool renamed it.

    These are `name` with percent escapes decoded, the path in a Label Studio `?d=` URL, and the
    base name without each of Label Studio's hash prefixes.
    """
    yield name
    decoded_names = dict.fromkeys([name, urllib.parse.unquote(name).rpartition("?d=")[2]])
    for decoded_name in decoded_names:
        if decoded_name != name:
            yield decoded_name
        base_name = posixpath.basename(_normalize_path(decoded_name))
        while prefix := _HASH_PREFIX.match(base_name):
            base_name = base_name[prefix.end() :]
            yield base_name


def _normalize_path(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _is_same_path(first: str, second: str) -> bool:
    """Returns whether the two paths are equal apart from the leading directories of one."""
    return f"/{first}".endswith(f"/{second}") or f"/{second}".endswith(f"/{first}")


@dataclasses.dataclass(frozen=True)
class Tree:
    root: epath.Path
    names: tuple[str, ...]
    """Paths relative to `root`."""
    converted_originals: tuple[str, ...] = ()
    """HEIC and AVIF files that are omitted from `names` because a converted copy is in it."""

    @classmethod
    def of(cls, path: epath.Path) -> "Tree":
        """Everything in a folder but its junk, or a single file."""
        if path.is_dir():
            names = sorted(_walk(path), key=natural_key)
            originals = dict.fromkeys(_find_converted_originals(names))
            return cls(path, tuple(name for name in names if name not in originals), (*originals,))
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        return cls(path.parent, (path.name,))

    def matching(self, pattern: str) -> list[str]:
        """The names in which a regular expression is found, whatever their case."""
        return list(filter(re.compile(pattern, re.IGNORECASE).search, self.names))

    def only(self, names: Iterable[str]) -> "Tree":
        """These files, under the deepest folder that holds them all."""
        names = list(names)
        folder = posixpath.commonpath({posixpath.dirname(name) for name in names} or [""])
        return Tree(
            self.root / folder, tuple(name[len(folder) :].removeprefix("/") for name in names)
        )

    def inside(self, folder: str) -> list[str]:
        """The names that lie in a folder of this name, at any depth."""
        return self.matching(f"(^|/){re.escape(folder)}/")

    def images(self, folder: str, others: Iterable[str] = ()) -> "Tree":
        """The images in folders of this name; failing that, all but those in `others`.

        Splits may repeat an image's name, so another split's images must never stand in.
        """
        if own := list(filter(is_image, self.inside(folder))):
            return self.only(own)
        foreign = {name for other in others for name in self.inside(other)}
        return self.only(name for name in self.names if is_image(name) and name not in foreign)

    def find_image(self, name: str, place: str) -> str:
        """The file that a label calls `name`. Its suffix and leading folders may differ."""
        matches = self.match_images(name)
        if not matches:
            raise InputError(f"{place}: its image {stem(name)!r} is missing from {self.root}")
        if len(matches) > 1:
            raise InputError(f"{place}: its image could be {' or '.join(matches)} in {self.root}")
        return matches[0]

    def match_images(self, name: str) -> list[str]:
        """Returns the files that best match the first variant of `name` that matches any."""
        return next(filter(None, map(self._match_name, iterate_name_variants(name))), [])

    def _match_name(self, name: str) -> list[str]:
        """Prefers the same file name, then `name` plus a suffix, then `name` with another one."""
        if exact_match := self._by_name.get(name):
            return [exact_match]
        path, same_stem = _normalize_path(name), self._match_stem(stem(name))
        same_name = [match for match in same_stem if _is_same_path(_normalize_path(match), path)]
        return same_name or self._match_stem(path) or same_stem

    def _match_stem(self, path_stem: str) -> list[str]:
        candidates = self._by_last_stem.get(posixpath.basename(path_stem), ())
        return [name for name in candidates if _is_same_path(stem(name), path_stem)]

    @functools.cached_property
    def _by_name(self) -> dict[str, str]:
        """Gives the tree's own strings, so that a caller who keeps them holds no copies."""
        return {name: name for name in self.names}

    @functools.cached_property
    def _by_last_stem(self) -> dict[str, list[str]]:
        """`{"b": ["a/b.jpg"]}`."""
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(posixpath.basename(stem(name)), []).append(name)
        return groups


def _find_converted_originals(names: Sequence[str]) -> list[str]:
    """Returns the HEIC and AVIF files that share their stem with an image of another type."""
    originals = {name for name in names if name.lower().endswith(images.HEIF_SUFFIXES)}
    if not originals:
        return []
    copy_stems = {stem(name) for name in names if is_image(name) and name not in originals}
    return [name for name in names if name in originals and stem(name) in copy_stems]


def _walk(folder: epath.Path, prefix: str = "") -> Iterator[str]:
    names = files.names(folder)
    if prefix and any(name.startswith(SHARD_PREFIX) for name in names):
        return  # Records that were imported into their own source.
    for path in map(folder.joinpath, names):
        if _JUNK.fullmatch(path.name):
            continue
        # In a bucket each `is_dir` is a request, so images are taken at their word.
        if not is_image(path.name) and path.is_dir():
            yield from _walk(path, f"{prefix}{path.name}/")
        else:
            yield prefix + path.name
