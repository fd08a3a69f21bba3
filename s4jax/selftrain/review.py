"""The review job: the most doubtful pseudo-labels, as a COCO folder for a person to correct."""

import dataclasses
import re
from collections.abc import Iterator

import numpy as np
from etils import epath

from s4jax import files
from s4jax.data import images, records
from s4jax.data.dataset import Dataset
from s4jax.data.prefetch import prefetch
from s4jax.errors import InputError
from s4jax.evaluation.results import coco_labels, lookup
from s4jax.output_journal import open_output_directory
from s4jax.report.gallery import write_gallery
from s4jax.structures import Example, Objects, Origin, Source, State
from s4jax.structures.columns import shape_column

IMAGES = "images/default"
LABELS = "annotations/instances_default.json"
GUIDE = "guide.html"

_MIN_PROBABILITY = 0.5  # Below this, a pre-filled box is expected to add a correction.
_MIN_SCORE = 0.25  # The fused score of a box that half of the views detect with a score of 0.5.
_SUFFIXES = {b"\xff\xd8": ".jpg", b"\x89P": ".png"}
_ADVICE = """\
The label file holds the positives alone. Delete or mend those that are wrong.
The other boxes are not in it. Where one lies on a real object, label that object."""


def review(mined: epath.PathLike, out: epath.PathLike, count: int = 100, masks: bool = True) -> int:
    """Writes the `count` most doubtful images of the records `mined`, and gives their number.

    The label file comes last, and a folder that has one is never written to again.
    """
    stored = records.read(mined)
    dataset = dataclasses.replace(stored, read=lambda row: _demote_uncertain(stored.read(row)))
    if count < 1:
        raise InputError(f"--count={count} must be at least 1.")
    if not dataset.index["objects"].any():
        raise InputError(f"{mined} holds no labels to review.")
    doubts = list(prefetch(lambda row: doubt(dataset.read(row).objects), range(len(dataset))))
    chosen = dataset.subset(np.argsort(np.negative(doubts), kind="stable")[:count])
    renamed = dataclasses.replace(chosen, read=lambda row: _renamed(chosen, row))
    # CVAT interprets a category id of 0 as "no label".
    id_offset = max(1 - min(dataset.category_ids), 0)
    category_ids = [category_id + id_offset for category_id in dataset.category_ids]

    def write_images(directory: epath.Path) -> Iterator[tuple[str, Example]]:
        for original, example in zip(chosen, renamed, strict=True):
            files.publish(directory / IMAGES / example.source.file, example.image)
            yield example.source.file, original if masks else _without_shapes(original)

    with (
        open_output_directory(epath.Path(out)) as output_directory,
        output_directory.stage_files(last=LABELS) as directory,
    ):
        write_gallery(directory / GUIDE, renamed, _ADVICE, len(renamed))
        coco_labels.write(
            directory / LABELS, write_images(directory), dataset.classes, category_ids
        )
    return len(chosen)


def doubt(objects: Objects) -> float:
    """How many corrections an image is expected to need: positives that are no object, and other
    labels that are one. Where detector and tracker disagree, the odds are even."""
    by_net = objects.selector[:, State.POSITIVE]
    chances = np.where(np.isnan(by_net), objects.scores, by_net)
    chances[(objects.origins == Origin.TRACKER) | (objects.states == State.HARD_NEGATIVE)] = 0.5
    return float(np.where(objects.states == State.POSITIVE, 1 - chances, chances).sum())


def _demote_uncertain(example: Example) -> Example:
    """Relabels as IGNORE the selective net's positives that are too uncertain to pre-fill.

    Training weights such a positive by its probability, but an annotation has no weight. Labels
    without a probability passed the miner's score threshold or come from a tracker, and are kept.
    """
    objects = example.objects
    probabilities = objects.selector[:, State.POSITIVE]
    is_uncertain = (probabilities < _MIN_PROBABILITY) | (objects.scores < _MIN_SCORE)
    is_demoted = (objects.states == State.POSITIVE) & ~np.isnan(probabilities) & is_uncertain
    states = np.where(is_demoted, State.IGNORE, objects.states).astype(np.int32)
    return dataclasses.replace(example, objects=objects.replace(states=states))


def _renamed(chosen: Dataset, row: int) -> Example:
    """Named by its rank. Tools differ on EXIF and on rarer formats, so those are encoded anew."""
    example = chosen.read(row)
    image = example.image
    if image[:2] not in _SUFFIXES or images.header(image).orientation != 1:
        image = images.encode(images.decode(image))
    stem = re.sub(r"[^A-Za-z0-9]+", "_", lookup.image_name(example.source).name)[-60:]
    name = f"{row + 1:0{len(str(len(chosen)))}d}-{stem}{_SUFFIXES[image[:2]]}"
    return dataclasses.replace(example, image=image, source=Source(name))


def _without_shapes(example: Example) -> Example:
    objects = example.objects.replace(shapes=shape_column([None] * len(example.objects)))
    return dataclasses.replace(example, objects=objects)
