"""What a CVAT XML file says, whether it was exported "for images" or "for video"."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from etils import epath

from s4jax.data.dataset import Problem
from s4jax.data.formats import class_names, cvat_shapes, limits, xml_file
from s4jax.data.formats.cvat_shapes import Drawn
from s4jax.data.formats.listing import Labels
from s4jax.errors import InputError

_OTHER_TYPES = ("cuboid", "points", "polyline", "skeleton", "tag")


@dataclasses.dataclass(frozen=True)
class Frame:
    place: str
    size: tuple[float, float] | None
    drawn: Sequence[Drawn]


class LabelFile:
    def __init__(self, path: epath.Path) -> None:
        self.path = path
        self._root = xml_file.read(path, "annotations", "a CVAT file", limits.MAX_LARGE_FILE)
        self.images = self._root.findall("image")
        self.video = self._root.findtext("meta//source", "").strip()
        """The name of the video that was labelled, if it is stated."""
        for child in self._root:
            if child.tag not in ("version", "meta", "image" if self.images else "track"):
                raise InputError(f"{path}: did not expect <{child.tag}> in <annotations>")

    @functools.cached_property
    def classes(self) -> dict[str, int]:
        """The positions of the labels that can be objects, in the order of their declaration."""
        labels = self._root.iterfind("meta//labels/label")
        names = [own.findtext("name", "") for own in labels if not _is_no_object(own)]
        for parent in self._root:
            shapes = [own for own in parent if own.tag in cvat_shapes.KINDS]
            names += [(parent if parent.tag == "track" else own).get("label", "") for own in shapes]
        distinct = dict.fromkeys(filter(None, map(class_names.tidy, names)))
        return {name: position for position, name in enumerate(distinct)}

    def frame(self, image: Element) -> Frame:
        place = f"{self.path}, image {image.get('name', '')!r}"
        size = None
        if image.get("height"):
            size = xml_file.number(image, "height", place), xml_file.number(image, "width", place)
        drawn = [_drawn(own, own, f"{place}, shape {row}") for row, own in enumerate(image, 1)]
        return Frame(place, size, drawn)

    def by_number(self) -> tuple[Sequence[int], dict[int, Frame]]:
        """The numbers of a video's frames that were labelled, and those frames that are stated."""
        if self._root.find("meta/project") is not None:
            raise InputError(f"{self.path}: is a project's video labels; export each task alone")
        if self.images:
            place = str(self.path)
            frames = {xml_file.integer(own, "id", place): self.frame(own) for own in self.images}
            return sorted(frames), frames
        drawn = collections.defaultdict(list)
        for number, own in self._tracked():
            drawn[number].append(own)
        start, stop = self._setting("start_frame", 0), self._setting("stop_frame", None)
        numbers = range(start, stop + 1, max(self._setting("frame_filter", 1), 1))
        size = self._setting("original_size/height", 0), self._setting("original_size/width", 0)
        for number, (first, *_) in drawn.items():
            if number not in numbers:
                raise InputError(f"{first.place}: is not among the frames that <meta> states")
        return numbers, {n: Frame(f"{self.path}, frame {n}", size, own) for n, own in drawn.items()}

    def labels(self, frame: Frame) -> Labels:
        drawn = [own for own in frame.drawn if own.element.tag in cvat_shapes.KINDS]
        return Labels(frame.place, *cvat_shapes.objects(drawn, self.classes), frame.size)

    def problems(self, frames: Sequence[Frame]) -> tuple[Problem, ...]:
        """CVAT does not say whether an image with no shapes was ever looked at."""
        others = tuple(
            Problem(f"<{own.element.tag}> is no object: passed over", own.place)
            for frame in frames
            for own in frame.drawn
            if own.element.tag not in cvat_shapes.KINDS
        )
        empty = sum(not frame.drawn for frame in frames)
        problem = Problem("image has no shapes: kept as background", str(self.path), empty)
        return (*others, problem) if empty else others

    def _tracked(self) -> Iterator[tuple[int, Drawn]]:
        """An export holds every frame of a track, interpolated ones too."""
        for track in self._root.iterfind("track"):
            id = xml_file.integer(track, "id", str(self.path))
            for shape in track:
                if shape.tag != "attribute" and shape.get("outside") != "1":
                    number = xml_file.integer(shape, "frame", f"{self.path}, track {id}")
                    place = f"{self.path}, track {id}, frame {number}"
                    yield number, _drawn(shape, track, place, id)

    def _setting(self, tag: str, default: int | None) -> int:
        text = self._root.findtext(f"meta//{tag}", "").strip()
        if found := re.fullmatch(r"(?:step\s*=\s*)?([0-9]{1,9})", text):
            return int(found[1])
        if text or default is None:
            raise InputError(f"{self.path}: <{tag}> in <meta> is {text!r}, not a whole number")
        return default


def _is_no_object(label: Element) -> bool:
    return label.findtext("type", "").strip() in _OTHER_TYPES


def _drawn(shape: Element, owner: Element, place: str, track: int = -1) -> Drawn:
    label = class_names.tidy(owner.get("label", ""))
    if not label and shape.tag in cvat_shapes.KINDS:
        raise InputError(f"{place}: <{owner.tag}> has no label")
    return Drawn(place, shape, label, owner.get("group_id", ""), track)
