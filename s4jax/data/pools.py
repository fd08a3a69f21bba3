"""Unlabelled images and video, in parts that can be mined independently."""

import dataclasses
import functools
import hashlib
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from etils import epath

from s4jax.config import MiningConfig
from s4jax.data import records, video
from s4jax.data.dataset import Dataset, Problem
from s4jax.data.formats.listing import Listing, file_entry
from s4jax.data.formats.tree import Tree, is_image
from s4jax.data.frames import Frame
from s4jax.data.loading import Survey
from s4jax.data.prefetch import prefetch
from s4jax.data.selection import Selection
from s4jax.data.sources import open_data
from s4jax.data.summary import describe

PART_IMAGES = 1024

_SUFFIXES_AFTER_VERSION_1 = re.compile(r"(?i)\.(3g2|3gp|asf|flv|m2ts?|mxf|ogv|vob)$")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Part:
    """What one worker publishes at once, and so the most that a killed one loses."""

    fingerprint: str
    length: int
    read: Callable[[], Iterator[Frame]]
    name: str
    problems: tuple[Problem, ...] = ()
    clip_fingerprint: str | None = None
    """`video.compute_fingerprint` of the part's clip. None for a part of images."""


@dataclasses.dataclass(frozen=True)
class Videos:
    """A pool that contains clips, and possibly images too."""

    name: str
    footage: Sequence[video.Footage]
    images: Dataset | None = None
    excluded_frames: Mapping[str, tuple[range, ...]] = dataclasses.field(default_factory=dict)
    """The frame numbers that are not mined, by clip name."""
    stored_fingerprint: str | None = None
    """Overrides `fingerprint`. See `restore_stored_pool`."""

    @functools.cached_property
    def clips(self) -> list[video.Clip]:
        """All of them, opened. That reads every file, which a worker avoids where it can."""
        return list(prefetch(video.Footage.open, self.footage))

    @functools.cached_property
    def fingerprint(self) -> str:
        """Covers each clip's header only. The worker that mines a clip checks the rest of it."""
        if self.stored_fingerprint:
            return self.stored_fingerprint
        images = None if self.images is None else self.images.fingerprint
        return digest([_hash_headers(self.footage), images, sorted(self.excluded_frames.items())])

    def exclude_frames(self, clip_name: str, ranges: Iterable[range]) -> "Videos":
        """Returns a pool in which these frames of the clip are not mined either."""
        merged = (*self.excluded_frames.get(clip_name, ()), *ranges)
        if not merged:
            return self
        return dataclasses.replace(
            self, excluded_frames={**self.excluded_frames, clip_name: merged}
        )


Pool = Dataset | Videos


def open_pool(path: epath.PathLike, config: MiningConfig) -> Pool:
    """Opens the clips and images under `path`. Returns a `Dataset` if no clip is readable."""
    path = epath.Path(path)
    footage = [] if records.is_records(path) else video.find_footage(path, config.frame_folders)
    tree = Tree.of(path) if footage and not config.frame_folders else Tree(path, ())
    entries = [file_entry(tree, name, None) for name in tree.names if is_image(name)]
    clips = (each.open() for each in footage) if entries else video.readable(footage, path)
    if not any(clip.length for clip in clips):
        return open_data(path, unlabelled=True)
    images = _open_images(str(path), Listing(entries), len(footage)) if entries else None
    return Videos(str(path), footage, images)


def get_images(pool: Pool) -> Dataset | None:
    """Returns the pool's still images, or None if it has only clips."""
    return pool.images if isinstance(pool, Videos) else pool


def replace_images(pool: Pool, images: Dataset) -> Pool:
    """Returns a pool with the clips of `pool`, and `images` as its still images."""
    if isinstance(pool, Videos):
        return dataclasses.replace(pool, images=images if len(images) else None)
    return images


def restore_stored_pool(pool: Pool, stored_fingerprint: str | None) -> Pool:
    """Returns the subset of `pool` that a version 1 job with `stored_fingerprint` mines.

    Version 1 recognised fewer video suffixes, mined no images beside clips and excluded no frames.
    Such a job resumes with the same parts. For any other job, `pool` is returned unchanged.
    """
    if not isinstance(pool, Videos) or stored_fingerprint in (None, pool.fingerprint):
        return pool
    footage = [x for x in pool.footage if not _SUFFIXES_AFTER_VERSION_1.search(x.name)]
    restored = Videos(pool.name, footage, stored_fingerprint=_hash_headers(footage))
    subset = restored if footage else pool.images
    if subset is None or subset.fingerprint != stored_fingerprint:
        return pool
    if pool.images is not None or len(footage) < len(pool.footage):
        _log.warning(
            "This job was started by a version of s4jax that used only some files of %s, and it "
            "resumes with those. Use a new output directory to mine all images and clips.",
            pool.name,
        )
    return subset


def parts(
    pool: Pool, burst: int, budget: int | None, exact: bool = False
) -> list[Callable[[], Part]]:
    """Returns a function that opens each part: the clips, then the images in groups.

    Args:
        burst: The maximum number of consecutive frames that are tracked together.
        budget: The total number of video frames to mine, or None for all.
        exact: See `video.Clip.read`.
    """
    openers = _plan_clip_parts(pool, burst, budget, exact) if isinstance(pool, Videos) else []
    if (images := get_images(pool)) is not None:
        groups = np.split(np.arange(len(images)), range(PART_IMAGES, len(images), PART_IMAGES))
        openers += [functools.partial(_image_part, images, rows) for rows in groups]
    return openers


def _open_images(name: str, listing: Listing, clip_count: int) -> Dataset | None:
    """Returns the readable images beside `clip_count` clips, or None if there is none."""
    selection = Selection.of(name, listing)
    images = Survey(name, listing, selection, unlabelled=True, clip_count=clip_count).dataset()
    if images.problems:
        _log.warning("%s:\n%s", name, "\n".join(describe(images.problems)))
    return images if len(images) else None


def _hash_headers(footage: Sequence[video.Footage]) -> str:
    return digest(list(prefetch(video.hash_header, footage)))


def _plan_clip_parts(
    pool: Videos, burst: int, budget: int | None, exact: bool
) -> list[Callable[[], Part]]:
    def create_part(clip: video.Clip, bursts: list[range]) -> Part:
        bursts = _subtract_ranges(bursts, pool.excluded_frames.get(clip.name, ()))
        content, length = video.compute_fingerprint(clip), sum(map(len, bursts))
        read = functools.partial(clip.read, bursts, exact)
        return Part(digest([content, bursts]), length, read, clip.name, clip.problems, content)

    def open_whole_clip(footage: video.Footage) -> Part:
        clip = footage.open()
        return create_part(clip, *video.plan_bursts([clip], burst, None))

    if budget is None:
        return [functools.partial(open_whole_clip, footage) for footage in pool.footage]
    plan = zip(pool.clips, video.plan_bursts(pool.clips, burst, budget), strict=True)
    return [functools.partial(create_part, x, bursts) for x, bursts in plan if bursts or x.problems]


def _subtract_ranges(bursts: list[range], excluded: Sequence[range]) -> list[range]:
    """Splits each burst at the frame numbers in `excluded`."""
    excluded_numbers, remaining = set(itertools.chain(*excluded)), []
    for burst in bursts:
        for is_excluded, group in itertools.groupby(burst, excluded_numbers.__contains__):
            if not is_excluded:
                numbers = list(group)
                remaining.append(range(numbers[0], numbers[-1] + 1))
    return remaining


def _image_part(pool: Dataset, rows: np.ndarray) -> Part:
    images = pool.subset(rows)

    def read() -> Iterator[Frame]:
        return prefetch(lambda row: Frame.of(images.read(row)), range(len(images)))

    return Part(images.fingerprint, len(images), read, pool.name)


def digest(value: object) -> str:
    """A hash of the value's `repr`."""
    return hashlib.sha256(repr(value).encode()).hexdigest()
