"""Fitting a teacher's selective net, on boxes that the teacher has not learned by heart."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from flax import traverse_util
from jaxtyping import PyTree
from tqdm import tqdm

from s4jax.config import Config
from s4jax.data import augment, images
from s4jax.data.dataset import Dataset
from s4jax.data.distortion import distort
from s4jax.data.prefetch import copies, prefetch
from s4jax.data.sources import with_classes
from s4jax.evaluation import metrics
from s4jax.geometry import affine, boxes
from s4jax.inference.candidates import Candidates, Views, most_candidates
from s4jax.inference.selective import evidence
from s4jax.models.model import SELECTOR, Card, Model
from s4jax.models.selector import SelectiveNet
from s4jax.structures import Detections, Objects, State
from s4jax.training.fitting import Fitting, Lessons, best_prior

LEFT_OUT = -1
"""The group of a box that the labels cannot judge."""

_CHUNK_BOXES = 51_200  # Whose features are held at a time: at most 1.3 GB with 256 channels.
_SHRINK = (0.6, 1.0)  # Each side of a changed image, on its own.
_POSITIVE_IOUS = np.arange(10, 19) / 20

_log = logging.getLogger(__name__)


class Seen(NamedTuple):
    """A labelled image, as the teacher saw it."""

    truth: metrics.Truth
    found: Candidates
    is_learned: bool


def groups(
    found: Detections, labels: Objects, negative_iou: float, positive_iou: float
) -> np.ndarray:
    """Eq. 3, as `State`s. A box on an object of another class is ambiguous."""
    wanted, ignored = (labels[labels.states == state] for state in (State.POSITIVE, State.IGNORE))
    iou = boxes.iou(found.boxes, wanted.boxes)
    own = (iou * (found.classes[:, None] == wanted.classes)).max(axis=1, initial=0)
    on_ignore = (boxes.coverage(found.boxes, ignored.boxes) >= 0.5).any(axis=1)
    return np.select(
        [own >= positive_iou, on_ignore, iou.max(axis=1, initial=0) <= negative_iou],
        [State.POSITIVE, LEFT_OUT, State.HARD_NEGATIVE],
        State.IGNORE,
    )


def best_positive_iou(seen: Sequence[Seen], classes: Sequence[str]) -> float:
    """The bound at which the positive group, taken as the teacher's output, has the best AP."""
    truths = [each.truth for each in seen]

    def ap(limit: float) -> float:
        kept = [x.found[groups(x.found, x.truth.objects, 0, limit) == State.POSITIVE] for x in seen]
        return metrics.evaluate("coco", truths, kept, classes).headline

    return float(max(_POSITIVE_IOUS, key=ap))


def fit_selector(config: Config, teacher: Model, labelled: Dataset, val: Dataset | None) -> Model:
    """The teacher with a net that was fitted on `val` and on strongly changed labelled images."""
    count, stream = _see(config, teacher, labelled, val)
    params = _fit(config, teacher.card, count, stream) if count else None
    if params is None:
        _log.warning("No selective net: it has no labelled image with a detection to learn from.")
        return teacher
    weights = traverse_util.flatten_dict({SELECTOR: jax.device_get(params)}, sep="/")
    card = dataclasses.replace(teacher.card, selector=config.selector)
    return Model(card, {**teacher.detector_weights, **weights})


def lessons(seen: Sequence[Seen], low: float, high: float) -> Lessons:
    """The evidence on each box that the labels can judge, and its group."""
    rows = [
        (
            evidence(found, truth.height, truth.width, is_learned),
            groups(found, truth.objects, low, high),
        )
        for truth, found, is_learned in seen
    ]
    inputs, wanted = jax.tree.map(lambda *columns: np.concatenate(columns), *rows)
    return jax.tree.map(lambda column: column[wanted != LEFT_OUT], (inputs, wanted))


def _fit(config: Config, card: Card, count: int, stream: Iterator[Seen]) -> PyTree:
    """What the config leaves open is settled on the first chunk."""
    settings, seed, classes = config.selector, config.train.seed, card.classes
    chunks = math.ceil(count * most_candidates(card, settings) / _CHUNK_BOXES)
    net, size = SelectiveNet(settings, len(classes)), math.ceil(count / chunks)
    seen = list(itertools.islice(stream, size))
    low, high, prior = settings.negative_iou, settings.positive_iou, settings.prior
    if high is None:
        high = best_positive_iou(seen, classes)
    if prior is None:
        prior = best_prior(net, [lessons(seen[i::2] or seen, low, high) for i in (0, 1)], seed)
    _log.info("Boxes are positive from an IoU of %.2f, and the net's prior is %g.", high, prior)

    fitting = Fitting(net, prior, seed, chunks)
    while seen:
        fitting.learn(*lessons(seen, low, high))
        seen = list(itertools.islice(stream, size))
    return fitting.params


def _see(
    config: Config, teacher: Model, labelled: Dataset, val: Dataset | None
) -> tuple[int, Iterator[Seen]]:
    """How many images there are, and those images in a random order."""
    seed, classes = config.train.seed, teacher.card.classes
    rng = np.random.default_rng(seed)
    sources = [with_classes(data, classes) for data in (labelled, val) if data is not None]
    places = [(0, row) for row in rng.permutation(len(labelled))[: config.selector.changed_images]]
    places += [(1, row) for row in range(0 if val is None else len(val))]

    def show(place: np.ndarray) -> tuple[np.ndarray, metrics.Truth, bool]:
        source, row = place.tolist()
        example = sources[source].read(row)
        pixels, objects = images.decode(example.image), example.objects
        if source == 0:
            pixels, objects = _changed(pixels, objects, np.random.default_rng([seed, row]))
        truth = metrics.Truth(example.source, example.height, example.width, objects)
        return pixels, truth, source == 0

    shown, ahead = copies(prefetch(show, rng.permutation(places)), 2)
    found = Views(teacher, config.selector, config.precision)(pixels for pixels, *_ in ahead)
    seen = (
        Seen(truth, each, is_learned)
        for (_, truth, is_learned), each in zip(shown, found, strict=True)
    )
    return len(places), iter(tqdm(seen, "selective net", len(places), unit="img"))


def _changed(
    pixels: np.ndarray, objects: Objects, rng: np.random.Generator
) -> tuple[np.ndarray, Objects]:
    """The image squeezed and distorted, on a canvas of its own size. Shapes are dropped."""
    room, scale = np.array(pixels.shape[1::-1]), rng.uniform(*_SHRINK, size=2)
    matrix = affine.translation(*rng.uniform(0, (1 - scale) * room)) @ affine.scaling(*scale)
    moved = affine.apply_to_boxes(matrix, objects.boxes)
    pixels = distort(affine.warp(pixels, matrix, room[1], room[0], augment.GREY), moved, rng)
    return pixels, Objects.of(moved, objects.classes, states=objects.states)
