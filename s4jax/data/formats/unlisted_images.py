"""Accounts for the image files under a source that its format's reader did not list."""

import dataclasses
import re

from s4jax.data.dataset import Problem
from s4jax.data.formats.lazy import Mapped
from s4jax.data.formats.listing import UNLISTED_IMAGE, Entry, Listing, file_entry
from s4jax.data.formats.tree import Tree, is_image

# VOC and COCO store segmentation labels as PNG files in these directories.
_MASK_FILE = re.compile(
    r"(^|/)(Segmentation(Class|Object)\w*|annotations/(panoptic|stuff)_\w+)/.*\.png$"
)


def report_unlisted(files: Tree, listing: Listing) -> Listing:
    """Returns `listing` with a problem that counts the images in `files` that it omits."""
    unlisted_count = len(_find_unlisted(files, listing))
    problems = (Problem(UNLISTED_IMAGE, str(files.root), unlisted_count),) if unlisted_count else ()
    return dataclasses.replace(listing, problems=_get_other_problems(listing) + problems)


def include_unlisted(files: Tree, listing: Listing) -> Listing:
    """Returns `listing` if it omits no image in `files`, and otherwise a listing of all of them.

    That listing names images relative to `files.root`, because a reader's names are unique only
    within its own image directory. Entries that are not files, such as video frames, come first.
    """
    if not _find_unlisted(files, listing):
        return listing
    names = _list_images(files)
    paths = {str(files.root / name) for name in names}
    items = [*(entry for entry in listing.entries if entry.place not in paths), *names]

    def create_entry(item: Entry | str) -> Entry:
        return item if isinstance(item, Entry) else file_entry(files, item, None)

    entries = Mapped(create_entry, items)
    return dataclasses.replace(listing, entries=entries, problems=_get_other_problems(listing))


def report_converted_originals(files: Tree) -> tuple[Problem, ...]:
    kind = "HEIC or AVIF file has a converted copy: only the copy is used"
    return tuple(Problem(kind, str(files.root / name)) for name in files.converted_originals)


def _list_images(files: Tree) -> list[str]:
    return [name for name in files.names if is_image(name) and not _MASK_FILE.search(name)]


def _find_unlisted(files: Tree, listing: Listing) -> list[str]:
    listed_paths = {entry.place for entry in listing.entries}
    return [name for name in _list_images(files) if str(files.root / name) not in listed_paths]


def _get_other_problems(listing: Listing) -> tuple[Problem, ...]:
    """Omits a reader's own count of unlisted images, which covers only its image directory."""
    return tuple(problem for problem in listing.problems if problem.kind != UNLISTED_IMAGE)
