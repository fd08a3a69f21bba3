"""ICDAR 2015: a `gt_NAME.txt` for each image, with a quadrangle and a transcription a line."""

import re

from etils import epath

from s4jax.data.formats import icdar_lines, scene_text
from s4jax.data.formats.listing import Labels, Listing, Request
from s4jax.errors import InputError

_LABEL_FILE = r"(^|/)gt_[^/]*\.txt$"
_MORE_POINTS = re.compile(r"(-?[\d.]+, *){4}|(-?[\d.]+, *){2}[^\d, ]")


def recognises(request: Request) -> bool:
    return bool(request.label_files.matching(_LABEL_FILE))


def read(request: Request) -> Listing:
    names = request.require_labels("gt_*.txt", _LABEL_FILE, r"\.txt$")
    return scene_text.listing(request, names, lambda path: labels(path, icdar_lines.read(path)))


def labels(path: epath.Path, lines: list[icdar_lines.Line]) -> Labels:
    objects = scene_text.words(
        [corners for _, corners, _ in lines], [_is_illegible(rest) for _, _, rest in lines]
    )
    places = [f"{path}, line {number}" for number, _, _ in lines]
    for place, (_, _, rest) in zip(places, lines, strict=True):
        if _MORE_POINTS.match(rest):
            raise InputError(f"{place}: has more than four points; try --format=total_text")
    return Labels(str(path), objects, places, on_stored_pixels=True)


def _is_illegible(transcription: str) -> bool:
    """Spreadsheets add quotes and commas, and later editions put the script in front."""
    return transcription.strip('", ').rpartition(",")[2].strip() == "###"
