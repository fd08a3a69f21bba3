"""Splits labelled data into a training set and a validation set."""

import collections
import dataclasses
import math
import re
import zlib
from collections.abc import Iterable

import numpy as np

from s4jax.data.dataset import Dataset
from s4jax.data.prefetch import prefetch
from s4jax.structures import Source, State

BLOCK_FRAMES = 60
"""The length of the blocks into which a labelled clip is split."""
GAP_FRAMES = 15
"""Frames at most this far from a validation frame are not trained on."""

_MIN_IMAGES, _MAX_IMAGES = 5, 1000
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
# How `review` names a video frame. Label Studio's export adds the hexadecimal prefix.
_REVIEWED_FRAME_NAME = re.compile(
    r"(?:.*/)?(?:[0-9a-f]{8}(?:__|-))?\d{1,5}-(?P<clip>\w*)_(?P<frame>\d{6})\.(?:jpg|png)"
)


def hold_out(labelled: Dataset, share: float) -> tuple[Dataset, Dataset | None]:
    """Returns the training set, and the validation set or None if too few images can be spared.

    An image is held out if its split key is below `share`. The key depends on no other image, so
    added data changes an image's side only through three bounds: at least `_MIN_IMAGES` and about
    `_MAX_IMAGES` at most are held out, and at most half of the images of any class.

    Video frames that `review` exported are often consecutive. They are split by block like any
    others, but held out only if the remaining data has too few images.
    """
    if math.ceil(share * len(labelled)) < _MIN_IMAGES:
        return labelled, None
    digests, has_objects = labelled.index["digest"], labelled.index["positives"] > 0
    stored_sources, classes = _read_sources_and_classes(labelled)
    sources = list(map(_restore_reviewed_frame, stored_sources))
    unique_rows = np.unique(digests, return_index=True)[1].tolist()
    groups = collections.defaultdict(list)
    for row in unique_rows:
        is_reviewed_frame = sources[row] != stored_sources[row]
        groups[_compute_split_key(sources[row], int(digests[row])) + is_reviewed_frame].append(row)

    spare_counts = _count_classes(classes[row] for row in unique_rows)
    val_rows: list[int] = []
    for key, rows in sorted(groups.items()):
        is_complete = key >= share or len(val_rows) >= _MAX_IMAGES
        if is_complete and has_objects[val_rows].sum() >= _MIN_IMAGES:
            break
        required_counts = _count_classes(classes[row] for row in 2 * rows)
        if required_counts <= spare_counts and (has_objects[rows].any() or not is_complete):
            spare_counts -= required_counts
            val_rows += rows

    gap = {
        (sources[row].file, sources[row].frame + offset)
        for row in val_rows
        if sources[row].frame >= 0
        for offset in range(-min(GAP_FRAMES, sources[row].frame), GAP_FRAMES + 1)
    }
    is_in_gap = np.array([(source.file, source.frame) in gap for source in sources])
    return _split(labelled, val_rows, is_in_gap)


def hold_out_version_1(labelled: Dataset, share: float) -> tuple[Dataset, Dataset | None]:
    """Reproduces the split of a stored run that predates `hold_out`: the lowest image hashes."""
    count = min(math.ceil(share * len(labelled)), _MAX_IMAGES)
    if not count:
        return labelled, None
    _, classes = _read_sources_and_classes(labelled)
    unique_rows = np.unique(labelled.index["digest"], return_index=True)[1].tolist()
    spare_counts = _count_classes(classes[row] for row in unique_rows)
    val_rows: list[int] = []
    for row in unique_rows:
        if len(val_rows) < count and all(spare_counts[label] >= 2 for label in classes[row]):
            spare_counts.subtract(dict.fromkeys(classes[row], 2))
            val_rows.append(row)
    return _split(labelled, val_rows, np.zeros(len(labelled), bool))


def _restore_reviewed_frame(source: Source) -> Source:
    """Returns the clip and frame number of an image that `review` exported, or else `source`."""
    match = _REVIEWED_FRAME_NAME.fullmatch(source.file) if source.frame < 0 else None
    return Source(match["clip"], frame=int(match["frame"])) if match else source


def _compute_split_key(source: Source, digest: int) -> float:
    """Returns a uniform value in [0, 1), which the frames of one block share.

    The keys of a clip's blocks form a low-discrepancy sequence, so even a short clip has about
    `share` of them below `share`.
    """
    if source.frame < 0:
        return digest / 2**64
    offset = zlib.crc32(source.file.encode(errors="surrogateescape")) / 2**32
    return (offset + source.frame // BLOCK_FRAMES * _GOLDEN_RATIO) % 1


def _read_sources_and_classes(labelled: Dataset) -> tuple[list[Source], list[set[int]]]:
    sources, classes = [], []
    for example in prefetch(labelled.read, range(len(labelled))):
        objects = example.objects
        sources.append(example.source)
        classes.append(set(objects.classes[objects.states == State.POSITIVE].tolist()))
    return sources, classes


def _count_classes(classes_by_image: Iterable[set[int]]) -> collections.Counter[int]:
    return collections.Counter(label for classes in classes_by_image for label in classes)


def _split(
    labelled: Dataset, val_rows: list[int], is_in_gap: np.ndarray
) -> tuple[Dataset, Dataset | None]:
    digests, has_objects = labelled.index["digest"], labelled.index["positives"] > 0
    is_training = ~np.isin(digests, digests[val_rows]) & ~is_in_gap
    if has_objects[val_rows].sum() < _MIN_IMAGES or not has_objects[is_training].any():
        return labelled, None
    val = labelled.subset(np.sort(val_rows))
    name = f"the held-out part of {labelled.name}"
    return labelled.subset(np.flatnonzero(is_training)), dataclasses.replace(val, name=name)
