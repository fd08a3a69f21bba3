"""YOLO, as Darknet and Ultralytics lay it out: a `NAME.txt` for each image, with a box or a polygon
a line, in fractions of the upright image."""

import dataclasses
import functools
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from etils import epath

from s4jax.data import images
from s4jax.data.dataset import Problem
from s4jax.data.formats import clues, text_lines, yolo_layout, yolo_settings
from s4jax.data.formats.listing import Labels, Listing, Request, file_entry, read_image
from s4jax.data.formats.yolo_settings import Settings
from s4jax.errors import InputError
from s4jax.geometry import boxes
from s4jax.geometry.shapes import Polygons
from s4jax.structures import Objects

# Five numbers, however they are separated: labels saved wrongly must be refused, not passed over.
_CLUE = r"(?m)^[ \t\"]*\d[\d.eE+]*([ \t,;\"]+-?[\d.][\d.eE+-]*){4}"
_MAX_FRACTION = 2
_VISIBLE = 2  # A keypoint's visibility is 0, 1 or 2.


def recognises(request: Request) -> bool:
    request = _widened(request)
    names = clues.text_files(request)
    if request.label_files.matching(yolo_settings.USUAL_FILE):
        return bool(names) or clues.any_holds(request, request.files.matching(r"\.txt$"), _CLUE)
    return clues.any_holds(request, names, _CLUE)


def read(request: Request) -> Listing:
    named, request = request.labels or request.source, _widened(request)
    root, names = request.label_files.root, clues.label_files(request, _CLUE)
    found = yolo_settings.find(request.label_files, named)
    split = yolo_layout.choose(request, names, found)
    problems = list(split.problems)
    if not found:
        # From every file, so that all splits number the classes alike.
        found = {"": _numbered([root / name for name in names])}
        problems.append(Problem("classes have no names: numbered", str(root)))
    nearest = functools.cache(functools.partial(yolo_settings.nearest, found, root))
    settings = {image: nearest(posixpath.dirname(own)) for image, own in split.labels.items()}
    lists = dict.fromkeys(settings.values() or found.values())
    ids = {name: number for own in lists for number, name in own.names.items()}
    positions = {name: position for position, name in enumerate(ids)}
    is_pose_dataset = functools.cache(lambda: _is_pose_dataset(map(root.joinpath, names)))

    entries = []
    for image in split.images:
        path, labels = request.files.root / image, None
        if image in split.labels:
            own = root / split.labels[image]
            labels = functools.partial(
                _labels, own, path, settings[image], positions, is_pose_dataset
            )
        elif split.is_stated and split.labels:  # A split with no label file at all is unlabelled.
            labels = functools.partial(Labels, str(path), Objects.of(), ())
            problems.append(Problem("image has no label file: kept as background", str(path)))
        entries.append(file_entry(request.files, image, labels))
    entries += [file_entry(request.files, image, None) for image in split.others]
    numbers = ids.values() if len(set(ids.values())) == len(ids) else range(len(ids))
    return Listing(entries, tuple(ids), tuple(numbers), tuple(problems))


def _widened(request: Request) -> Request:
    """A `data.yaml` stands for the folder that it lies in."""
    named = request.labels or request.source
    if not re.search(yolo_settings.FILE, named.name, re.IGNORECASE) or not named.is_file():
        return request
    if request.labels is None:
        return dataclasses.replace(request, source=named.parent)
    return dataclasses.replace(request, labels=named.parent)


def _numbered(paths: list[epath.Path]) -> Settings:
    numbers = {int(values[0]) for path in paths for _, values in _lines(path)}
    return Settings({number: str(number) for number in sorted(numbers)})


def _lines(path: epath.Path) -> list[tuple[str, np.ndarray]]:
    """Each line's place and numbers."""
    lines = []
    for number, line in text_lines.read(path):
        place = f"{path}, line {number}"
        message = (
            f"{place}: expected numbers separated by spaces, class x y width height or "
            f"class x1 y1 x2 y2 x3 y3 …, found {line[:80]!r}"
        )
        try:
            values = np.asarray_chkfinite(line.split(), float)
        except ValueError as error:
            raise InputError(message) from error
        if len(values) < 5 or not _is_id(values[0]):
            raise InputError(message)
        lines.append((place, values))
    return lines


def _labels(
    path: epath.Path,
    image: epath.Path,
    settings: Settings,
    positions: Mapping[str, int],
    is_pose_dataset: Callable[[], bool],
) -> Labels:
    scale = images.header(read_image(image)).size[::-1]
    lines = _lines(path)
    corners, classes, shapes, tracks, problems = [], [], [], [], []
    for place, values in lines:
        if (number := int(values[0])) not in settings.names:
            raise InputError(
                f"{place}: class {number} is not among the {len(settings.names)} named"
            )
        has_keypoints = settings.keypoints or (_fits_pose_layout(values) and is_pose_dataset())
        if has_keypoints and not settings.keypoints:
            problems.append(Problem("line ends in keypoints: only its box kept", str(path)))
        points, track = _points(values[1:5] if has_keypoints else values[1:], place)
        points = (points * scale).astype(np.float32)
        is_box = len(points) == 2
        corners.append(points.ravel() if is_box else boxes.enclose(points))
        shapes.append(None if is_box else Polygons((points,)))
        classes.append(positions[settings.names[number]])
        tracks.append(track)
    objects = Objects.of(corners, classes, shapes=shapes, tracks=tracks)
    return Labels(str(path), objects, [place for place, _ in lines], problems=problems)


def _fits_pose_layout(values: np.ndarray) -> bool:
    """Returns whether a line can be a class, a box and (x, y, visibility) for each keypoint."""
    return len(values) > 5 and len(values) % 3 == 2 and {*values[7::3]} <= {0, 1, _VISIBLE}


def _is_pose_dataset(paths: Iterable[epath.Path]) -> bool:
    """Returns whether the lines of more than five values contain keypoints, not polygons.

    Raises:
        InputError: Every such line is valid both as keypoints and as a polygon.
    """
    first_location, contradicts_polygons = "", False
    for path in paths:
        track_ids: set[float] = set()
        for location, values in _lines(path):
            if len(values) == 5:
                continue
            if not _fits_pose_layout(values):
                return False
            first_location = first_location or location
            # As a polygon, a line with an even number of values ends in a track id.
            has_track_id = len(values) % 2 == 0
            contradicts_polygons |= _VISIBLE in values[7 : len(values) - has_track_id : 3]
            if has_track_id:
                contradicts_polygons |= values[-1] in track_ids
                track_ids.add(values[-1])
    if not contradicts_polygons:
        raise InputError(
            f"{first_location}: can be a polygon or a box with keypoints, as can every other line; "
            "for keypoints, add a data.yaml with names and kpt_shape: [COUNT, 3]"
        )
    return True


def _points(values: np.ndarray, place: str) -> tuple[np.ndarray, int]:
    """A box's two corners or a polygon's points, and the track that an odd last value names."""
    track = values[-1] if len(values) % 2 else -1
    if track != -1 and not _is_id(track):
        raise InputError(
            f"{place}: ends in {track:g}, which is no track id; is a coordinate missing, or are "
            "these detections with scores?"
        )
    points = values[: len(values) // 2 * 2].reshape(-1, 2)
    if (largest := np.abs(points).max()) >= _MAX_FRACTION:
        advice = "; for keypoints, set kpt_shape in data.yaml" if len(points) > 2 else ""
        raise InputError(
            f"{place}: has {largest:g}, but coordinates are fractions, from 0 to 1{advice}"
        )
    if len(points) == 2:
        centre, size = points
        points = np.stack([centre - size / 2, centre + size / 2])
    return points, int(track)


def _is_id(value: float) -> bool:
    return value.is_integer() and 0 <= value < 2**31
