"""What the labelled-video formats share: a label file for each clip, an entry for each frame."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np
from etils import epath

from s4jax.data import video
from s4jax.data.dataset import Problem, default_ids
from s4jax.data.formats.listing import Entry, Labels, Listing, Request, read_image
from s4jax.data.formats.spool import Spool
from s4jax.data.formats.tree import is_image
from s4jax.errors import InputError
from s4jax.geometry.shapes import Polygons
from s4jax.structures import Objects, Source
from s4jax.structures.columns import shape_column

# A tracked object may leave the picture, but more than this share outside it means another size.
_MAX_OUTSIDE_SHARE = 0.05


@dataclasses.dataclass(frozen=True)
class Tracks:
    """One clip's labels as their file states them."""

    place: str
    objects: Objects
    frames: Sequence[int]
    """Each object's frame, from 0."""
    places: Sequence[str]
    problems: tuple[Problem, ...] = ()


def is_one_video(request: Request) -> bool:
    """Whether the source is a single file, and no image, with its labels apart."""
    source = request.source
    return request.labels is not None and not source.is_dir() and not is_image(source.name)


def find_clips(request: Request, frame_folders: bool) -> list[video.Clip]:
    if request.split is not None:
        raise InputError(f"{request.source}: video takes no --split; import the split's own folder")
    return video.find_clips(request.source, frame_folders)


def choose_clip(
    request: Request,
    path: epath.Path,
    clips: Sequence[video.Clip],
    fitting: Sequence[video.Clip],
    labelled: Container[str],
) -> video.Clip:
    """The clip that the file at `path` labels: the one whose name fits, or else the only one if
    `--labels` names that very file."""
    found = fitting or (clips if path == request.labels else ())
    if not found:
        raise InputError(f"{path}: its clip is missing from {request.source}, or cannot be read")
    if len(found) > 1:
        raise InputError(f"{path}: its clip could be {found[0].name} or {found[1].name}")
    if found[0].name in labelled:
        raise InputError(f"{path}: labels {found[0].name}, and so does another file")
    return found[0]


def listing(
    request: Request,
    clips: Sequence[video.Clip],
    labelled: Mapping[str, Tracks],
    classes: tuple[str, ...],
) -> Listing:
    """Every frame of every clip. `labelled` is by the clips' names."""
    readers = {
        clip.name: _by_frame(_resized(labelled[clip.name], clip, request.frame_size), clip)
        for clip in clips
        if clip.name in labelled
    }
    frames = [(clip, number) for clip in clips for number in range(clip.length)]
    sources: list[Tracks | video.Clip] = [*labelled.values(), *clips]
    problems = tuple(problem for own in sources for problem in own.problems)
    return Listing(entries(frames, request.rows, readers), classes, default_ids(classes), problems)


def entries(
    frames: Sequence[tuple[video.Clip, int]],
    rows: slice,
    readers: Mapping[str, Callable[[int], Labels]],
) -> list[Entry]:
    """Only `rows` can be read. `readers` give a frame's labels, and are by the clips' names."""
    wanted = collections.defaultdict(list)
    for clip, number in frames[rows]:
        wanted[clip.name].append(number)
    spool = Spool(wanted, readers)
    return [_entry(clip, number, spool, readers.get(clip.name)) for clip, number in frames]


def _entry(
    clip: video.Clip, number: int, spool: Spool, read: Callable[[int], Labels] | None
) -> Entry:
    source, labels = Source(clip.name, frame=number), read and functools.partial(read, number)
    if is_image(clip.files[0].name):
        path = clip.files[number]
        return Entry(str(path), source, functools.partial(read_image, path), labels)
    place = f"{clip.files[0]}, frame {number + 1}"
    return Entry(place, source, functools.partial(spool.read, clip, number), labels)


def _resized(tracks: Tracks, clip: video.Clip, frame_size: tuple[float, float] | None) -> Tracks:
    height, width = frame_size or clip.size
    objects = tracks.objects
    outside = np.flatnonzero((objects.boxes[:, :2] >= (width, height)).any(axis=1))
    if len(outside) > _MAX_OUTSIDE_SHARE * len(objects):
        raise InputError(
            f"{tracks.places[outside[0]]}: the box lies outside a frame of {width:g}x{height:g}, "
            f"as {len(outside)} of {len(objects)} do; state the size that the labels refer to "
            "with --frame_size"
        )
    scale = np.array([clip.size[1] / width, clip.size[0] / height], np.float32)
    shapes = shape_column(
        shape and Polygons(tuple(part * scale for part in shape.parts)) for shape in objects.shapes
    )
    resized = objects.replace(boxes=objects.boxes * np.tile(scale, 2), shapes=shapes)
    return dataclasses.replace(tracks, objects=resized)


def _by_frame(tracks: Tracks, clip: video.Clip) -> Callable[[int], Labels]:
    """A frame that the file does not mention is background."""
    clip.require_exact_numbers(tracks.place)
    rows: dict[int, list[int]] = {}
    for row, number in enumerate(tracks.frames):
        if not 0 <= number < clip.length:
            raise InputError(
                f"{tracks.places[row]}: {clip.name} has no frame {number + 1}; "
                f"its frames are 1 to {clip.length}"
            )
        rows.setdefault(number, []).append(row)

    def labels(number: int) -> Labels:
        own = rows.get(number, [])
        places = [tracks.places[row] for row in own]
        return Labels(tracks.place, tracks.objects[np.array(own, int)], places)

    return labels
