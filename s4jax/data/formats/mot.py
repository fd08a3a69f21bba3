"""MOTChallenge: sequences with `img1/` and `gt/gt.txt`, or one clip and its label file."""

import itertools
import os
import re

from etils import epath

from s4jax.data import video
from s4jax.data.dataset import Problem
from s4jax.data.formats import clues, mot_lines, text_lines, tracks
from s4jax.data.formats.class_names import tidy
from s4jax.data.formats.listing import Listing, Request
from s4jax.data.formats.tree import is_image
from s4jax.errors import InputError
from s4jax.structures import Objects, State

_LABEL_FILE = r"(^|/)gt/gt\.txt$"
_CLUE = r"(?m)^(-?[\d.]+, *){6}"

_CLASS_FILE = "labels.txt"
_VISDRONE_CATEGORIES = range(12)

_PEDESTRIAN = 1
# A person on a vehicle, a non-motorised vehicle, a static person, a distractor, a reflection
# and a crowd.
_DISTRACTORS = (2, 6, 7, 8, 12, 13)


def recognises(request: Request) -> bool:
    found = request.label_files
    if request.labels is None or request.labels.is_dir():
        loose = found.matching(r"(^|/)gt\.txt$")
        return bool(found.matching(_LABEL_FILE)) or clues.any_holds(request, loose, _CLUE)
    return bool(found.matching(r"\.(txt|csv)$" if tracks.is_one_video(request) else r"^gt\.txt$"))


def read(request: Request) -> Listing:
    names = request.require_labels("gt/gt.txt", _LABEL_FILE, r"(^|/)gt\.txt$", r"\.(txt|csv)$")
    clips = tracks.find_clips(request, frame_folders=True)
    sequences = {clip.name: _sequence_of(clip, request) for clip in clips}
    class_lists = {name: _read_class_list(request.label_files.root / name) for name in names}
    classes = tuple(dict.fromkeys(x for own in class_lists.values() for x in own or ("person",)))
    labelled: dict[str, tracks.Tracks] = {}
    for name in names:
        path, sequence = request.label_files.root / name, re.sub(r"(^|/)(gt/)?[^/]*$", "", name)
        fitting = [clip for clip in clips if sequences[clip.name] == sequence]
        clip = tracks.choose_clip(request, path, clips, fitting, labelled)
        _require_every_frame(clip)
        labelled[clip.name] = _tracks(path, class_lists[name], classes)
    return tracks.listing(request, clips, labelled, classes)


def _sequence_of(clip: video.Clip, request: Request) -> str:
    """The folder, under the source, that holds the clip's video or its `img1`."""
    first = os.path.relpath(clip.files[0], request.files.root)
    return re.sub(r"(^|/)(img1/)?[^/]*$", "", first)


def _require_every_frame(clip: video.Clip) -> None:
    """A missing image would put every later label on the wrong frame."""
    for number, path in enumerate(clip.files, start=1):
        if is_image(path.name) and path.stem.isdecimal() and int(path.stem) != number:
            raise InputError(
                f"{path}: expected frame {number} here; a sequence's images count from 1, "
                "with none missing"
            )
    # Names such as frame_0007.jpg may start at any number.
    matches = filter(None, (re.fullmatch(r"\D+(\d+)", path.stem) for path in clip.files))
    numbers = [int(match[1]) for match in matches]
    steps = [after - before for before, after in itertools.pairwise(numbers)]
    if len(numbers) == len(clip.files) and 1 in steps and max(steps) > 1:
        index = steps.index(max(steps))
        raise InputError(
            f"{clip.files[index + 1]}: the frames between {clip.files[index].name} and this one "
            "are missing, so later labels would be assigned to the wrong frames"
        )


def _read_class_list(label_path: epath.Path) -> tuple[str, ...]:
    """Returns the names in the `labels.txt` that CVAT writes beside `gt.txt`, or () without one."""
    path = label_path.parent / _CLASS_FILE
    if label_path.name != "gt.txt" or not path.is_file():
        return ()
    return tuple(tidy(line) for _, line in text_lines.read(path))


def _tracks(
    path: epath.Path, class_list: tuple[str, ...], classes: tuple[str, ...]
) -> tracks.Tracks:
    """`class_list` is this file's own, and `classes` is the data set's."""
    lines = mot_lines.read(path)
    if not lines:
        raise InputError(f"{path}: holds no boxes, which would make the whole clip background")
    for line in lines:
        _check_columns(line, lines[0])
    _reject_visdrone(path, lines)
    states = [_get_flag_state(line) if class_list else _state(line) for line in lines]
    kept = [line for line, state in zip(lines, states, strict=True) if state is not None]
    names = [_get_class_name(line, class_list) if class_list else "person" for line in kept]
    objects = Objects.of(
        [line.box for line in kept],
        [classes.index(name) for name in names],
        states=[state for state in states if state is not None],
        tracks=[line.track for line in kept],
    )
    dropped = len(lines) - len(kept)
    problem = Problem("object is a vehicle or an occluder: now background", str(path), dropped)
    frames, places = [line.frame for line in kept], [line.place for line in kept]
    return tracks.Tracks(str(path), objects, frames, places, (problem,) if dropped else ())


def _check_columns(line: mot_lines.Line, first: mot_lines.Line) -> None:
    if len(line.rest) != len(first.rest):
        raise InputError(
            f"{line.place}: has {7 + len(line.rest)} columns, but the first line has "
            f"{7 + len(first.rest)}"
        )
    if line.score not in (-1, 0, 1):
        raise InputError(
            f"{line.place}: the seventh column is {line.score:g}, not a flag of 0 or 1; "
            "are these detections rather than ground truth?"
        )


def _reject_visdrone(path: epath.Path, lines: list[mot_lines.Line]) -> None:
    """VisDrone ends in a category, a truncation level and an occlusion level, where MOT15 has
    three world coordinates or a constant placeholder."""
    rows = {tuple(field.strip() for field in line.rest) for line in lines}
    is_visdrone = all(len(row) == 3 and all(map(str.isdecimal, row)) for row in rows) and all(
        int(category) in _VISDRONE_CATEGORIES and int(truncation) <= 2 and int(occlusion) <= 2
        for category, truncation, occlusion in rows
    )
    if is_visdrone and any(int(category) > _PEDESTRIAN for category, _, _ in rows):
        raise InputError(
            f"{path}: the eighth of its ten columns is a category, as in VisDrone's video labels, "
            "which are not supported. Keep the first eight columns, name the file gt.txt, and "
            f"list the class names of categories 1, 2, ... in a {_CLASS_FILE} beside it"
        )


def _get_class_name(line: mot_lines.Line, class_list: tuple[str, ...]) -> str:
    """The eighth column is a line number in `labels.txt`."""
    text = line.rest[0].strip() if line.rest else ""
    match = re.fullmatch(r"(\d{1,9})(\.0*)?", text)
    if match and 1 <= int(match[1]) <= len(class_list):
        return class_list[int(match[1]) - 1]
    if len(class_list) == 1 and text in ("", "-1"):
        return class_list[0]
    raise InputError(
        f"{line.place}: the class is {text!r}, but {_CLASS_FILE} lists classes 1 to "
        f"{len(class_list)}"
    )


def _get_flag_state(line: mot_lines.Line) -> State:
    return State.POSITIVE if line.score else State.IGNORE


def _state(line: mot_lines.Line) -> State | None:
    """None for background."""
    kind = _class_of(line)
    if kind == _PEDESTRIAN:
        return _get_flag_state(line)
    return State.IGNORE if kind in _DISTRACTORS else None


def _class_of(line: mot_lines.Line) -> int:
    """MOT16 and later end in a class and a visibility. MOT15 ends in three world coordinates."""
    if len(line.rest) not in (1, 2):
        return _PEDESTRIAN
    text = line.rest[0].strip()
    if not (found := re.fullmatch(r"(-1|[1-9]|1[0-3])(\.0*)?", text)):
        raise InputError(f"{line.place}: the class is {text!r}, not one of MOTChallenge's 1 to 13")
    return _PEDESTRIAN if found[1] == "-1" else int(found[1])
