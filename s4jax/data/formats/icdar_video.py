"""ICDAR 2015 Text in Videos: `NAME.mp4`, and its words frame by frame in `NAME_GT.xml`."""

import re
from xml.etree.ElementTree import Element

import numpy as np
from etils import epath

from s4jax.data.formats import clues, limits, scene_text, tracks, xml_file
from s4jax.data.formats.listing import Listing, Request
from s4jax.errors import InputError

_LABEL_FILE = r"_GT\.xml$"
_DONT_CARE = ("##DONT#CARE##", "###")


def recognises(request: Request) -> bool:
    """An XML file with an image's name is VOC's, however that name ends."""
    names = request.label_files.matching(r"\.xml$" if tracks.is_one_video(request) else _LABEL_FILE)
    if len(clues.named_after_images(request, names)) < len(names):
        return True
    return clues.any_holds(request, request.label_files.matching(r"\.xml$"), r"<Frames[\s>]")


def read(request: Request) -> Listing:
    names = request.require_labels("*_GT.xml", _LABEL_FILE, r"\.xml$")
    clips = tracks.find_clips(request, frame_folders=False)
    labelled: dict[str, tracks.Tracks] = {}
    for name in names:
        path = request.label_files.root / name
        wanted = re.sub("(?i)_GT$", "", clues.last_stem(name))
        fitting = [clip for clip in clips if clues.last_stem(clip.name) == wanted]
        labelled[tracks.choose_clip(request, path, clips, fitting, labelled).name] = _tracks(path)
    return tracks.listing(request, clips, labelled, scene_text.CLASSES)


def _tracks(path: epath.Path) -> tracks.Tracks:
    frames, places, corners, ignored, ids = [], [], [], [], []
    root = xml_file.read(path, "Frames", "an ICDAR video's labels", limits.MAX_LARGE_FILE)
    for position, frame in enumerate(_children(root, "frame", str(path)), start=1):
        number = xml_file.integer(frame, "ID", f"{path}, <frame> {position}")
        for row, word in enumerate(_children(frame, "object", f"{path}, frame {number}"), start=1):
            place = f"{path}, frame {number}, object {row}"
            frames.append(number - 1)
            places.append(place)
            corners.append(_corners(word, place))
            ignored.append(_is_dont_care(word))
            ids.append(xml_file.integer(word, "ID", place))
    return tracks.Tracks(str(path), scene_text.words(corners, ignored, tracks=ids), frames, places)


def _children(element: Element, tag: str, place: str) -> list[Element]:
    """Passing over a tag that is spelt another way would turn its words into background."""
    for child in element:
        if child.tag != tag:
            raise InputError(f"{place}: expected <{tag}>, found <{child.tag}>")
    return list(element)


def _is_dont_care(word: Element) -> bool:
    transcription, quality = (word.get(key, "").strip() for key in ("Transcription", "Quality"))
    return transcription in _DONT_CARE or quality.lower() == "low"


def _corners(word: Element, place: str) -> np.ndarray:
    """Clockwise from the first. Some files list them in a Z, which as a polygon is a bow tie."""
    points = [[xml_file.number(own, axis, place) for axis in "xy"] for own in word.findall("Point")]
    if len(points) != 4:
        raise InputError(f"{place}: has {len(points)} <Point>s, not 4")
    x, y = (points - np.mean(points, axis=0)).T
    angles = np.arctan2(y, x)
    return np.array(points)[np.argsort((angles - angles[0]) % (2 * np.pi))]
