"""Training batches, each a pure function of the seed and the step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s4jax.config import Config
from s4jax.data import augment
from s4jax.data.dataset import Dataset
from s4jax.data.painting import Painter, Picture, Piece
from s4jax.data.sampling import Sampler
from s4jax.data.second_view import SecondView, reframe
from s4jax.geometry import boxes, masks
from s4jax.geometry.canvas import fit_scale
from s4jax.structures import Example, Objects, Origin, Source, State
from s4jax.structures.batch import PADDING, Batch, Targets, View

MASK_SIDE = 56
_MIN_CAPACITY = 64

_AUGMENT_STREAM, _TURN_STREAM = 2, 3  # The sampler's streams have 0 or 1 in this place.


class Sketch(NamedTuple):
    """A batch with no pixels yet."""

    batch: Batch
    pictures: list[list[Picture]]
    """For each view, a picture for each slot."""


class Batches:
    """Batches from a labelled data set and, optionally, a pseudo-labelled one."""

    def __init__(
        self, sources: Sequence[Dataset], config: Config, second_view: SecondView | None = None
    ) -> None:
        train = config.train
        self._sources, self._config, self._second_view = sources, config, second_view
        self._sampler = Sampler(sources, train.pseudo_share, train.batch_size, train.seed)
        self._painter = Painter(sources[0])
        most = max(int(source.index["objects"].max()) for source in sources)
        # A mosaic shows four quarters, which seldom hold twice what the fullest image does.
        most *= 2 if config.augment.mosaic else 1
        # A power of two, so that most data sets share a compiled step.
        self.capacity = max(_MIN_CAPACITY, 2 ** most.bit_length())

    def __reduce__(self) -> tuple:
        """A copy starts with empty caches."""
        return Batches, (self._sources, self._config, self._second_view)

    def __call__(self, step: int, slots: Sequence[int] | None = None) -> Batch:
        """The step's batch, or the given slots of it."""
        return self.paint(self.sketch(step, slots))

    def sketch(self, step: int, slots: Sequence[int] | None = None) -> Sketch:
        slots = range(self._config.train.batch_size) if slots is None else slots
        rows, pictures = zip(*(self._slot(step, slot) for slot in slots), strict=True)
        return Sketch(_stack(rows), list(map(list, zip(*pictures, strict=True))))

    def paint(self, sketch: Sketch) -> Batch:
        batch = sketch.batch
        for name, pictures in zip(("view", "second_view"), sketch.pictures, strict=False):
            view = getattr(batch, name)._replace(images=self._painter(pictures, batch.is_labelled))
            batch = batch._replace(**{name: view})
        return batch

    def sources_in(self, step: int) -> list[Source]:
        """Where the step's images came from."""
        drawn = (self._draw(step, slot)[1] for slot in range(self._config.train.batch_size))
        return [example.source for examples in drawn for example, _ in examples]

    def _draw(
        self, step: int, slot: int
    ) -> tuple[bool, list[tuple[Example, np.ndarray]], np.random.Generator]:
        """Whether the slot is labelled, its examples with their windows, and its generator."""
        rng = np.random.default_rng([self._config.train.seed, _AUGMENT_STREAM, step, slot])
        source, position = self._sampler.draw(step, slot)
        dataset, room = self._sources[source], self._room(step)
        is_mosaic = rng.random() < self._config.augment.mosaic
        windows = _quarters(room, rng) if is_mosaic else np.array([[0, 0, *room]])
        rows = position, *rng.integers(len(dataset), size=len(windows) - 1).tolist()
        return source == 0, list(zip(map(dataset.read, rows), windows, strict=True)), rng

    def _room(self, step: int) -> np.ndarray:
        """The canvas's width and height."""
        return np.array(self._config.augment.canvas[:: 1 if self._sampler.is_upright(step) else -1])

    def _slot(self, step: int, slot: int) -> tuple[Batch, list[Picture]]:
        config, seed, room = self._config.augment, self._config.train.seed, self._room(step)
        is_labelled, examples, rng = self._draw(step, slot)
        pieces = [(self._piece(each, window, rng), each.objects) for each, window in examples]
        view, picture = self._view(pieces, room)
        positives = view.targets.boxes[view.targets.states == State.POSITIVE]
        if not is_labelled and rng.random() < config.distortion:
            picture = picture._replace(distortion=(positives, rng.spawn(1)[0]))
        if (second := self._second_view) is None:
            return Batch(view, is_labelled), [picture]

        sideways = second.is_sideways(np.random.default_rng([seed, _TURN_STREAM, step]))
        matrix = second.matrix(view.sizes[::-1], room, positives, sideways, rng)
        room = room[::-1] if sideways else room
        colour = 0 if second.is_weak else config.colour
        moved = [
            (Piece(piece.image, placement, augment.colour_change(colour, rng)), objects)
            for piece, objects in pieces
            if (placement := reframe(piece.placement, matrix, room))
        ]
        other, other_picture = self._view(moved, room)
        return Batch(view, is_labelled, other, matrix.astype(np.float32)), [picture, other_picture]

    def _piece(self, example: Example, window: np.ndarray, rng: np.random.Generator) -> Piece:
        model, config = self._config.model, self._config.augment
        scale = fit_scale(example.height, example.width, model.short_side, model.long_side)
        placement = augment.place(example, window, scale, config, rng)
        return Piece(example.image, placement, augment.colour_change(config.colour, rng))

    def _view(self, pieces: list[tuple[Piece, Objects]], room: np.ndarray) -> tuple[View, Picture]:
        side, rows = MASK_SIDE if self._config.model.masks else 0, []
        for piece, objects in pieces:
            objects = augment.carry(objects, piece.placement, self._config.augment.min_visible)
            rows.append(_targets(objects, piece.placement.matrix, side))
        targets = Targets(*map(np.concatenate, zip(*rows, strict=True)))
        filled = np.max([piece.placement.window[:1:-1] for piece, _ in pieces], axis=0)
        view = View(None, filled.astype(np.float32), fit_capacity(targets, self.capacity))
        return view, Picture(room, [piece for piece, _ in pieces])


def fit_capacity(targets: Targets, capacity: int) -> Targets:
    """Pads one image's targets to `capacity` rows. An overflow becomes one ignored region."""
    count = len(targets.boxes)
    if count > capacity:
        # The rightmost objects go, which keeps their region small.
        order = np.argsort(targets.boxes[:, 0], kind="stable")
        region = boxes.enclose(targets.boxes[order[capacity - 1 :]].reshape(-1, 2))
        targets = Targets(*(column[order[:capacity]] for column in targets))
        targets.boxes[-1], targets.states[-1], targets.is_region[-1] = region, State.IGNORE, True
        return targets
    padded = Targets(*(np.zeros((capacity, *x.shape[1:]), x.dtype) for x in targets))
    for column, values in zip(padded, targets, strict=True):
        column[:count] = values
    padded.states[count:] = PADDING
    return padded


def _targets(objects: Objects, matrix: np.ndarray, mask_side: int) -> Targets:
    is_drawn = (objects.states == State.POSITIVE) & (mask_side > 0)
    shapes = [
        shape if drawn else None for shape, drawn in zip(objects.shapes, is_drawn, strict=True)
    ]
    bitmaps = masks.rasterise(shapes, matrix, objects.boxes, mask_side)
    has_mask = bitmaps.any(axis=(1, 2))  # A teacher's empty mask says nothing of the shape.
    is_region = objects.origins == Origin.HUMAN
    return Targets(
        objects.boxes,
        objects.classes,
        objects.states,
        objects.targets,
        is_region,
        has_mask,
        bitmaps,
    )


def _quarters(room: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    (x, y), (width, height) = (rng.uniform(0.3, 0.7, size=2) * room).astype(int), room
    return np.array([[0, 0, x, y], [x, 0, width, y], [0, y, x, height], [x, y, width, height]])


def _stack(slots: Sequence) -> Any:
    """Stacks the arrays of equally nested named tuples."""
    first = slots[0]
    if isinstance(first, tuple):
        return type(first)(*map(_stack, zip(*slots, strict=True)))
    return first if first is None else np.stack(slots)
