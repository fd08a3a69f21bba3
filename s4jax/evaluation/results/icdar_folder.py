"""ICDAR results: a text file for each image, with a quadrangle on each line."""

import logging
import math
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from etils import epath

from s4jax import files
from s4jax.data.formats import icdar_lines
from s4jax.errors import InputError
from s4jax.evaluation import icdar
from s4jax.evaluation.matches import ranked
from s4jax.evaluation.results import lookup
from s4jax.evaluation.results.categories import format_list
from s4jax.evaluation.truth import Truth
from s4jax.geometry import boxes
from s4jax.geometry.shapes import Polygons
from s4jax.structures import Detections, Example

_log = logging.getLogger(__name__)

_MORE_CORNERS = re.compile(r"(-?[\d.]+, *){3}-?[\d.]+")


def read(
    folder: epath.Path, file_names: Sequence[str], truths: Sequence[Truth], classes: Sequence[str]
) -> list[Detections]:
    """An image with no file has no detections."""
    paths = lookup.Images(truths).match_files(folder, file_names, "(?<![^/])(res|gt)_(?=[^/]*$)")
    lines = {path: _read_lines(path) for path in paths.values()}
    if len(classes) > 1 and any(lines.values()):
        raise InputError(f"{folder}: ICDAR results name no class, but the data has {len(classes)}")
    missing = [truth.source.file for row, truth in enumerate(truths) if row not in paths]
    if missing:
        _log.warning(
            "%s: %d of %d images have no file, and so no detections: %s",
            folder,
            len(missing),
            len(truths),
            format_list(missing),
        )
    scored = _are_scored(lines)
    return [
        _detections(lines[paths[row]] if row in paths else [], scored) for row in range(len(truths))
    ]


def write(folder: epath.Path, predictions: Iterable[tuple[Example, Detections]]) -> None:
    """The competition takes no scores, so only the order of the lines tells of them."""
    with tempfile.TemporaryDirectory() as waiting:  # On disk, since a video may run for hours.
        for example, found in predictions:
            image = lookup.image_name(example.source)
            name = image.parent / f"res_{image.name}.txt"
            path = files.below(epath.Path(waiting), name)
            if path.exists():
                raise InputError(
                    f"{example.source.file}: another image's results already go to "
                    f"{name}; rename one, or predict on them separately"
                )
            rows = icdar.corners(ranked(found)).reshape(-1, 8)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes("".join(",".join(map(str, row)) + "\r\n" for row in rows).encode())
        for each in filter(Path.is_file, Path(waiting).rglob("*")):
            files.publish(folder / each.relative_to(waiting), each.read_bytes())


def _read_lines(path: epath.Path) -> list[icdar_lines.Line]:
    lines = icdar_lines.read(path)
    for number, _, rest in lines:
        if _MORE_CORNERS.match(rest):
            raise InputError(f"{path}, line {number}: a polygon with more than four corners")
    return lines


def _are_scored(lines: dict[epath.Path, list[icdar_lines.Line]]) -> bool:
    """Whether the ninth fields are scores. The odd number among transcriptions is not one."""
    rests = {f"{path}, line {n}": rest for path, rows in lines.items() for n, _, rest in rows}
    unscored = [place for place, rest in rests.items() if not math.isfinite(_score(rest))]
    if not unscored:
        return True
    first = unscored[0]
    if len(unscored) < len(rests) / 2:
        raise InputError(f"{first}: expected a score, as on most lines, but found {rests[first]!r}")
    if any(rests.values()):
        _log.warning("%s: the ninth field is no score, so every detection gets 1", first)
    return False


def _score(rest: str) -> float:
    try:
        return float(rest.partition(",")[0])
    except ValueError:
        return math.nan


def _detections(lines: list[icdar_lines.Line], scored: bool) -> Detections:
    return Detections.of(
        [boxes.enclose(corners) for _, corners, _ in lines],
        shapes=[Polygons((corners,)) for _, corners, _ in lines],
        scores=[_score(rest) if scored else 1 for _, _, rest in lines],
    )
