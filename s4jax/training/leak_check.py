"""Removes validation images from a job's training data, and labelled images from its pool.

A job stores the result in its job file, so a resumed job trains on the same data without a rescan.
"""

import dataclasses
import itertools
import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from etils import epath
from tqdm import tqdm

from s4jax import files, hosts, outputs
from s4jax.config import Config
from s4jax.data import pools, video
from s4jax.data.dataset import Dataset
from s4jax.data.frames import Frame
from s4jax.data.holdout import GAP_FRAMES
from s4jax.data.prefetch import prefetch
from s4jax.errors import InputError
from s4jax.mining import domain_shift
from s4jax.mining.copies import Preview, create_preview
from s4jax.mining.leaks import CheckedDataset, LeakDetector
from s4jax.training.workdir import JOB

JOB_KEY = "leak_check"

_DOMAIN_SAMPLE_SIZE = 256
_LOGGED_NAME_COUNT = 20

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class LeakCheck:
    labelled_rows: Sequence[int] = ()
    pool_rows: Sequence[int] = ()
    """Of the pool's still images, or of the pseudo-labelled data."""
    pool_frames: Sequence[tuple[str, int, int]] = ()
    """A clip's name, and the start and stop of a range of its frames."""
    domain_auc: float | None = None
    """`domain_shift.compute_domain_auc` of the labelled data and the pool, if it was measured."""
    mined_frame_count: int = 0
    """The number of video frames within the frame budget that are not excluded."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        keys = "labelled_rows", "pool_rows", "pool_frames", "domain_auc", "mined_frame_count"
        return cls(*(stored[key] for key in keys))

    def to_json(self) -> dict[str, Any]:
        return {
            "labelled_rows": self.labelled_rows,
            "pool_rows": self.pool_rows,
            "pool_frames": self.pool_frames,
            "domain_auc": self.domain_auc,
            "mined_frame_count": self.mined_frame_count,
        }

    def filter_labelled(self, labelled: Dataset) -> CheckedDataset:
        reason = "duplicate or are adjacent to a validation image"
        remaining = _exclude_rows(labelled, self.labelled_rows, reason)
        if not len(remaining):
            raise InputError(
                f"All images of {labelled.name} are also in the validation set, or {reason}. "
                "Validate on other images, or on other clips or sections of a clip."
            )
        return CheckedDataset(**vars(remaining))

    def filter_pool[Pool: (Dataset, pools.Pool)](self, pool: Pool) -> Pool:
        reason = "duplicate a labelled or validation image, or are adjacent to a validation frame"
        remaining: Any = pool
        if (images := pools.get_images(pool)) is not None:
            remaining = pools.replace_images(pool, _exclude_rows(images, self.pool_rows, reason))
        if isinstance(remaining, Dataset):
            if not len(remaining):
                raise InputError(f"All images of {pool.name} {reason}. Add unlabelled images.")
            return remaining
        for clip_name, start, stop in self.pool_frames:
            remaining = remaining.exclude_frames(clip_name, [range(start, stop)])
        if self.pool_frames:
            names = (f"{name} {start}-{stop - 1}" for name, start, stop in self.pool_frames)
            _log_exclusions(f"{len(self.pool_frames)} frame range(s) of {pool.name}", reason, names)
        return remaining


def read_started_job(workdir: epath.Path) -> dict[str, Any] | None:
    """Returns the job file's content if that job has saved any work, since only then it resumes."""

    def read_job() -> dict[str, Any] | None:
        if not (workdir / JOB).is_file() or not outputs.has_json_keys(workdir / JOB, "labelled"):
            return None
        saved_file = outputs.find_unowned_file(workdir, lambda path: path.name == JOB)
        return None if saved_file is None else files.read_json(workdir / JOB)

    return hosts.once(read_job)


def is_version_1(started_job: Mapping[str, Any] | None) -> bool:
    """Returns whether the job predates the leak check, the stable hold-out and raised limits."""
    return started_job is not None and JOB_KEY not in started_job


def check_leaks(
    config: Config,
    labelled: Dataset,
    pool: pools.Pool | None,
    val: Dataset | None,
    started_job: Mapping[str, Any] | None = None,
) -> LeakCheck:
    """Returns the result stored in `started_job`, or scans the data. All hosts share the scan."""
    if isinstance(labelled, CheckedDataset):
        return LeakCheck()
    if is_version_1(started_job):
        _log.warning(
            "This run predates the check for copies of validation images, and resumes with its "
            "original data. Use a new --workdir to apply the check."
        )
        return LeakCheck()
    if started_job is not None:
        return LeakCheck.from_json(started_job[JOB_KEY])
    labelled_rows = [] if val is None else _scan_images(labelled, LeakDetector(val))
    if pool is None:
        return LeakCheck(labelled_rows)
    if pool.fingerprint == labelled.fingerprint:  # A control run, whose labels cannot conflict.
        return LeakCheck(labelled_rows, labelled_rows)
    detector, images = LeakDetector(val, labelled), pools.get_images(pool)
    pool_rows: list[int] = []
    pool_frames: list[tuple[str, int, int]] = []
    statistics: list[list[float]] = []
    frame_count = 0
    if isinstance(pool, pools.Videos):
        pool_frames, statistics, frame_count = _scan_clips(config, pool, detector)
    if images is not None:
        pool_rows = _scan_images(images, detector)
        statistics += hosts.once(lambda: _sample_statistics(images, pool_rows))
    auc = hosts.once(
        lambda: domain_shift.compute_domain_auc(
            np.array(_sample_statistics(labelled, [])), np.array(statistics)
        )
    )
    return LeakCheck(labelled_rows, pool_rows, pool_frames, auc, frame_count)


def _scan_images(dataset: Dataset, detector: LeakDetector) -> list[int]:
    """Returns the rows to exclude."""
    rows = range(hosts.index(), len(dataset), hosts.count())
    sources = []

    def iterate_previews() -> Iterator[Preview]:
        previews = prefetch(lambda row: create_preview(Frame.of(dataset.read(row))), rows)
        for row, preview in zip(tqdm(rows, "leak check", unit="img"), previews, strict=True):
            if preview.source.frame >= 0:
                sources.append((row, preview.source.file, preview.source.frame))
            yield preview

    leaks = list(detector.scan(iterate_previews()))
    local_frames = {(leak.source.file, frame) for leak in leaks for frame in leak.frames}
    frames = set(map(tuple, _gather_lists(list(local_frames))))
    excluded_rows = {rows[leak.index] for leak in leaks}
    excluded_rows |= {row for row, name, frame in sources if (name, frame) in frames}
    return sorted(_gather_lists(list(excluded_rows)))


def _scan_clips(
    config: Config, pool: pools.Videos, detector: LeakDetector
) -> tuple[list[tuple[str, int, int]], list[list[float]], int]:
    """Scans the frames that are mined, and those at most `GAP_FRAMES` from one.

    Returns:
        The frame ranges to exclude, the statistics of evenly spaced frames, and the number of
        frames that remain to be mined.
    """
    burst, budget = config.tracking.burst, config.mining.frame_budget
    plan = None if budget is None else video.plan_bursts(pool.clips, burst, budget)
    clip_indices = [index for index in range(len(pool.footage)) if plan is None or plan[index]]
    samples_per_clip = math.ceil(_DOMAIN_SAMPLE_SIZE / max(len(clip_indices), 1))

    def scan_clip(clip_index: int) -> tuple[list, list, int]:
        clip = pool.footage[clip_index].open() if plan is None else pool.clips[clip_index]
        bursts = [range(clip.length)] if plan is None else plan[clip_index]
        scanned = {
            frame
            for x in bursts
            for frame in range(max(x.start - GAP_FRAMES, 0), min(x.stop + GAP_FRAMES, clip.length))
        }
        statistics, stride = [], math.ceil(len(scanned) / samples_per_clip)

        def iterate_previews() -> Iterator[Preview]:
            for index, frame in enumerate(clip.read(_group_frames(scanned)) if scanned else ()):
                if index % stride == 0:
                    statistics.append(domain_shift.compute_image_statistics(frame.pixels).tolist())
                yield create_preview(frame)

        excluded = {frame for leak in detector.scan(iterate_previews()) for frame in leak.frames}
        ranges = [(clip.name, x.start, x.stop) for x in _group_frames(excluded)]
        return ranges, statistics, len(set(itertools.chain(*bursts)) - excluded)

    local_indices = clip_indices[hosts.index() :: hosts.count()]
    local_results = tqdm(
        prefetch(scan_clip, local_indices), "leak check", len(local_indices), unit="clip"
    )
    results = _gather_lists(list(local_results))
    ranges = sorted(tuple(bounds) for clip_ranges, _, _ in results for bounds in clip_ranges)
    statistics = [row for _, clip_statistics, _ in results for row in clip_statistics]
    return ranges, statistics, sum(frame_count for _, _, frame_count in results)


def _group_frames(frames: set[int]) -> list[range]:
    """Returns the maximal ranges of consecutive frame numbers, in ascending order."""
    starts = sorted(frame for frame in frames if frame - 1 not in frames)
    stops = sorted(frame + 1 for frame in frames if frame + 1 not in frames)
    return list(map(range, starts, stops))


def _sample_statistics(dataset: Dataset, excluded_rows: list[int]) -> list[list[float]]:
    def compute_statistics(row: int) -> list[float]:
        return domain_shift.compute_image_statistics(Frame.of(dataset.read(row)).pixels).tolist()

    rows = np.delete(np.arange(len(dataset)), excluded_rows).tolist()
    return list(prefetch(compute_statistics, rows[:: len(rows) // _DOMAIN_SAMPLE_SIZE + 1]))


def _gather_lists(items: list) -> list:
    """Concatenates all hosts' `items`, through JSON."""
    return [item for part in hosts.gather(json.dumps(items).encode()) for item in json.loads(part)]


def _exclude_rows(dataset: Dataset, rows: Sequence[int], reason: str) -> Dataset:
    is_excluded = np.isin(np.arange(len(dataset)), rows)
    if not is_excluded.any():
        return dataset
    names = (str(dataset.read(row).source) for row in np.flatnonzero(is_excluded).tolist())
    _log_exclusions(f"{is_excluded.sum()} image(s) of {dataset.name}", reason, names)
    return dataset.subset(np.flatnonzero(~is_excluded))


def _log_exclusions(subject: str, reason: str, names: Iterator[str]) -> None:
    _log.warning(
        "Excluding %s that %s: %s. %s in %s lists all of them.",
        subject,
        reason,
        ", ".join(itertools.islice(names, _LOGGED_NAME_COUNT)),
        JOB_KEY,
        JOB,
    )
