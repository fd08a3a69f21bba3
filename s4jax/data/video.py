"""Videos and frame folders, read in order and in bursts of neighbouring frames."""

import base64
import collections
import contextlib
import hashlib
import itertools
import logging
import math
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import fsspec
import google_crc32c
import numpy as np
from etils import epath

from s4jax import files
from s4jax.data import images
from s4jax.data.dataset import Problem
from s4jax.data.formats.listing import read_image
from s4jax.data.formats.tree import Tree, is_image
from s4jax.data.frames import Frame
from s4jax.data.video_decoder import decode_frames
from s4jax.data.video_index import VideoIndex, build_video_index
from s4jax.data.video_packets import UnreadableVideoError
from s4jax.errors import InputError
from s4jax.structures import Source

_log = logging.getLogger(__name__)

UNREADABLE_FRAME = "frame is unreadable: skipped"
FILE_NAME = r"\.(3g2|3gp|asf|avi|flv|m2ts?|m4v|mkv|mov|mp4|mpe?g|mts|mxf|ogv|ts|vob|webm|wmv)$"
_HEAD_BYTES, _CHECKSUM_CHUNK_BYTES = 2**16, 2**22


@dataclass(frozen=True)
class Clip:
    name: str
    files: tuple[epath.Path, ...]
    """One video, or a frame folder's images."""
    length: int
    """The number of frames, including corrupt ones and those that a lossless trim hides."""
    size: tuple[int, int]
    """The upright height and width."""
    problems: tuple[Problem, ...] = ()
    index: VideoIndex | None = field(default=None, repr=False)
    """None for a directory of frames."""

    def read(self, bursts: Sequence[range], exact: bool = False) -> Iterator[Frame]:
        """Yields the intact frames in `bursts`, and logs a warning if any is missing.

        Args:
            exact: Whether to stop at a corruption that removed an unknown number of frames. Pass
                True if frame numbers are matched with a file of labels or detections.
        """
        numbers, count = itertools.chain(*bursts), 0
        for frame in self._read_video(numbers, exact) if self.index else self._read_images(numbers):
            count += 1
            yield frame
        if count < (total := sum(map(len, bursts))):
            _log.warning("%s: only %d of %d frames could be read.", self.name, count, total)

    @property
    def rate(self) -> float:
        """A video's mean frames per second, as its header specifies."""
        assert self.index
        return self.index.frame_rate

    def require_exact_numbers(self, label_path: str) -> None:
        """Raises `InputError` if the clip may have lost an unknown number of frames."""
        if self.index and self.index.exact_packet_count < len(self.index.numbers):
            raise InputError(
                f"{self.files[0]}: an unknown number of frames may be missing after frame "
                f"{self.index.exact_packet_count}, so the frame numbers in {label_path} cannot be "
                "matched. Use an intact copy. If this one is intact, convert it with "
                "`ffmpeg -i CLIP -fps_mode passthrough CLIP.mp4`."
            )

    def _read_video(self, numbers: Iterator[int], exact: bool) -> Iterator[Frame]:
        assert self.index
        with files.on_disk(self.files[0]) as path:
            for number, time, pixels in decode_frames(path, self.index, numbers, exact):
                yield Frame(Source(self.name, frame=number, time=time), pixels)

    def _read_images(self, wanted: Iterator[int]) -> Iterator[Frame]:
        for number in wanted:
            try:
                encoded = read_image(self.files[number])
                images.header(encoded)
                yield Frame(Source(self.name, frame=number), images.decode(encoded), encoded)
            except images.UnreadableImage as error:
                _log.warning("%s: %s", self.files[number], error)


@dataclass(frozen=True)
class Footage:
    """A clip that has not been read yet."""

    name: str
    files: tuple[epath.Path, ...]

    def open(self) -> Clip:
        """Reads it through. A clip of which nothing decodes has the length 0."""
        try:
            index = None if is_image(self.files[0].name) else self._build_index()
            length = index.frame_count if index else len(self.files)
            clip = Clip(self.name, self.files, length, (0, 0), index=index)
            first_frame = next(clip.read([range(length)]), None)
            if first_frame is None:
                raise UnreadableVideoError("no frame decodes")
        except UnreadableVideoError as error:
            _log.warning("%s cannot be read, and is skipped: %s.", self.name, error)
            problem = Problem("clip is unreadable: skipped", self.name)
            return Clip(self.name, self.files, 0, (0, 0), (problem,))
        problems = tuple(self._find_problems(index)) if index else ()
        for problem in problems:
            _log.warning("%s: %s.", problem.place, problem.kind)
        return Clip(self.name, self.files, length, first_frame.size, problems, index)

    def _build_index(self) -> VideoIndex:
        with files.on_disk(self.files[0]) as path:
            return build_video_index(path)

    def _find_problems(self, index: VideoIndex) -> Iterator[Problem]:
        if index.is_truncated:
            location = f"{self.name} ends after {index.frame_count} frames"
            yield Problem("clip may be cut short: what decodes is used", location)
        if index.is_start_lost or index.is_corrupt[:-1].any():
            number = 0 if index.is_start_lost else index.numbers[index.is_corrupt.argmax()]
            location = f"{self.name}, near frame {number + 1}"
            yield Problem("clip is corrupt: the affected frames are skipped", location)


def find_footage(path: epath.Path, frame_folders: bool = False) -> list[Footage]:
    """The videos at or under `path` and, if asked for, each folder of images as one clip."""
    tree = Tree.of(path)
    groups = collections.defaultdict(list, {name: [name] for name in tree.matching(FILE_NAME)})
    for name in filter(is_image, tree.names if frame_folders else ()):
        groups[posixpath.dirname(name) or files.absolute(tree.root).name].append(name)
    return [Footage(name, tuple(tree.root / each for each in own)) for name, own in groups.items()]


def find_clips(path: epath.Path, frame_folders: bool = False) -> list[Clip]:
    """Those of `find_footage` that can be read."""
    return list(readable(find_footage(path, frame_folders), path))


def readable(footage: Sequence[Footage], path: epath.PathLike) -> Iterator[Clip]:
    """Opens one clip after another. It is an error if there are some and none can be read."""
    clips = (clip for clip in map(Footage.open, footage) if clip.length)
    if first := next(clips, None):
        yield from itertools.chain([first], clips)
    elif footage:
        raise InputError(f"{path}: none of its {len(footage)} clips can be read")


def hash_header(clip: Footage | Clip) -> str:
    """Hashes the clip's name, its file sizes and its first 64 kB, without reading the rest."""
    digest = hashlib.sha256(repr(clip.name).encode())
    with contextlib.suppress(FileNotFoundError, PermissionError):  # It is listed as unreadable.
        sizes = list(map(files.size, clip.files))
        digest.update(repr(sizes).encode())
        for path in itertools.islice(itertools.compress(clip.files, sizes), 1):
            digest.update(files.read_range(path, 0, _HEAD_BYTES))
    return digest.hexdigest()


def compute_fingerprint(clip: Footage | Clip) -> str:
    """Hashes the clip's name and the checksum of every byte of its files."""
    digest = hashlib.sha256(hash_header(clip).encode())
    for path in clip.files:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            digest.update(_compute_crc32c(path))
    return digest.hexdigest()


def plan_bursts(clips: Sequence[Clip], burst: int, budget: int | None) -> list[list[range]]:
    """Each clip's runs of at most `burst` frames: all of them, or `budget` frames' worth, spread
    evenly over the footage."""
    bursts = [
        (number, range(start, min(start + burst, clip.length)))
        for number, clip in enumerate(clips)
        for start in range(0, clip.length, burst)
    ]
    ends = np.cumsum([len(frames) for _, frames in bursts])
    if budget is not None and budget < ends[-1]:
        # Each chosen burst holds one of some evenly spaced frames, so short ones seldom come up.
        typical = np.square(np.diff(ends, prepend=0)).sum() / ends[-1]
        count = math.ceil(budget / typical)
        chosen = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count, side="right")
        bursts = [bursts[i] for i in np.unique(chosen)]
    plan: list[list[range]] = [[] for _ in clips]
    for number, frames in bursts:
        plan[number].append(frames)
    return plan


def _compute_crc32c(path: epath.Path) -> bytes:
    """Cloud Storage keeps this checksum in an object's metadata, which avoids a download."""
    if files.in_bucket(path):
        metadata = fsspec.url_to_fs(str(path))[0].info(str(path))
        if "crc32c" in metadata:
            return base64.b64decode(metadata["crc32c"])
    checksum = google_crc32c.Checksum()
    with path.open("rb") as file:
        while chunk := file.read(_CHECKSUM_CHUNK_BYTES):
            checksum.update(chunk)
    return checksum.digest()
