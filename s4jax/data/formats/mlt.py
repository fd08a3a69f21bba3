"""ICDAR 2017 and 2019 MLT: ICDAR 2015's files, with a script before each transcription."""

import dataclasses

from etils import epath

from s4jax.data.formats import icdar, icdar_lines, scene_text, text_lines
from s4jax.data.formats.listing import Labels, Listing, Request
from s4jax.errors import InputError

_LABEL_FILE = r"(^|/)(gt_|tr_img_)[^/]*\.txt$"
_LANGUAGES = {"Arabic", "Bangla", "Chinese", "Hindi", "Japanese", "Korean", "Latin"}
_SCRIPTS = _LANGUAGES | {"Mixed", "None", "Symbols"}


def recognises(request: Request) -> bool:
    """The names are ICDAR 2015's, and its words may hold commas too, so the first file with any
    words decides: most of its lines must start with one of the competition's scripts."""
    found = request.label_files
    files = (text_lines.read(found.root / name) for name in found.matching(_LABEL_FILE))
    scripts = [_script(line.split(",", 8)[-1]) for _, line in next(filter(None, files), [])]
    return sum(script in _SCRIPTS for script in scripts) > len(scripts) / 2


def read(request: Request) -> Listing:
    names = request.require_labels("gt_*.txt", _LABEL_FILE, r"\.txt$")
    listing = scene_text.listing(request, names, _labels)
    scripts = {own for entry in listing.entries if entry.labels for own in entry.labels().scripts}
    return dataclasses.replace(listing, scripts=tuple(sorted(scripts)))


def _script(rest: str) -> str:
    """Empty unless a transcription follows. One spelling, or `korean` would escape `--ignore`."""
    script, comma, _ = rest.partition(",")
    return script.strip('" \t').capitalize() if comma else ""


def _labels(path: epath.Path) -> Labels:
    lines = icdar_lines.read(path)
    scripts = [_script(rest) for _, _, rest in lines]
    for (number, _, rest), script in zip(lines, scripts, strict=True):
        if not script.isalpha():
            raise InputError(
                f"{path}, line {number}: expected a script and a transcription after the corners, "
                f"found {rest[:80]!r}; for labels with no scripts, use --format=icdar"
            )
    return dataclasses.replace(icdar.labels(path, lines), scripts=scripts)
