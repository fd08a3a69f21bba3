"""A model as a program uses it: images in any form in, named detections out."""

import dataclasses
import functools
import logging
import os
from collections.abc import Iterable, Iterator
from typing import overload

import jax
import numpy as np
from etils import epath

from s4jax import runtime
from s4jax.data import images
from s4jax.data.formats.listing import read_image
from s4jax.data.prefetch import prefetch
from s4jax.errors import InputError
from s4jax.geometry import canvas
from s4jax.inference import tiling
from s4jax.inference.predictor import Predictor, require_rgb
from s4jax.models.model import Model
from s4jax.structures import Detections

_log = logging.getLogger(__name__)

type Image = np.ndarray | bytes | str | os.PathLike[str]
"""uint8 RGB [height, width, 3], an image file's content, or its path."""

_FAR_SHRUNK = 4  # Times. A phone's 12 megapixels at a short side of 800 stay just under this.


@dataclasses.dataclass(frozen=True, eq=False)
class Named(Detections):
    names: np.ndarray
    """object [n]: each detection's class name."""


class Finder:
    """Gives an image's detections, best first and in its own pixels."""

    def __init__(
        self, model: Model, threshold: float | None = None, tile: int | None = None
    ) -> None:
        """`threshold` applies to all classes. By default each class has its validated one."""
        if tile is not None and tile < tiling.SMALLEST:
            raise InputError(f"A tile's side is at least {tiling.SMALLEST} pixels, not {tile}.")
        self._model, self._tile = model, tile
        self.classes, self.threshold = model.card.classes, threshold
        self._may_advise = tile is None

    @property
    def threshold(self) -> float:
        """The score threshold that was assigned, or else the best one over all classes.

        Assigning a score applies it to every class. Assigning None restores `class_thresholds`
        to the validated values.
        """
        return self._threshold

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        self._threshold = self._model.card.threshold_or(value)
        self._class_thresholds = self._model.card.resolve_thresholds(value)
        for name in ("_alone", "_batched"):  # These cached predictors have the previous minimum.
            vars(self).pop(name, None)

    @property
    def class_thresholds(self) -> tuple[float, ...]:
        """The score threshold in effect for each of `classes`."""
        return self._class_thresholds

    @overload
    def __call__(self, given: Image) -> Named: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, given: Iterable[Image]) -> Iterator[Named]: ...

    def __call__(self, given: Image | Iterable[Image]) -> Named | Iterator[Named]:
        """One image runs alone, for a quick answer. Several run in batches, and are read only as
        their detections are asked for."""
        is_one_array = isinstance(given, np.ndarray) and given.ndim != 4
        if is_one_array or isinstance(given, bytes | str | os.PathLike):
            (found,) = self._find([given], self._batched if self._tile else self._alone)
            return found
        return self._find(given, self._batched)

    @functools.cached_property
    def _alone(self) -> Predictor:
        device = runtime.mesh(jax.local_devices()[:1])
        min_score = min(self.class_thresholds)
        return Predictor(self._model, batch_size=1, min_score=min_score, mesh=device)

    @functools.cached_property
    def _batched(self) -> Predictor:
        return Predictor(self._model, min_score=min(self.class_thresholds))

    def _find(self, given: Iterable, predictor: Predictor) -> Iterator[Named]:
        pixels = map(self._advise, prefetch(lambda pair: _read(*pair), enumerate(given, start=1)))
        thresholds = np.array(self.class_thresholds, np.float32)

        def apply_thresholds(detections: Detections) -> Detections:
            return detections[detections.scores >= thresholds[detections.classes]]

        if self._tile:
            stream = tiling.detect(predictor, pixels, self._tile, apply_thresholds)
        else:
            stream = map(apply_thresholds, predictor(pixels))
        names = np.array(self.classes, object)
        return (Named(**vars(found), names=names[found.classes]) for found in stream)

    def _advise(self, pixels: np.ndarray) -> np.ndarray:
        config, (height, width, _) = self._model.card.config, pixels.shape
        shrinking = 1 / canvas.fit_scale(height, width, config.short_side, config.long_side)
        if self._may_advise and shrinking > _FAR_SHRUNK:
            self._may_advise = False
            _log.warning(
                "An image of %dx%d is shrunk %.1f times to fit the model. If its objects are then "
                "smaller than in training and get missed, try tiles: --tile=%d, or tile=%d in "
                "Python.",
                *(width, height, shrinking, 2 * config.short_side, 2 * config.short_side),
            )
        return pixels


def _read(number: int, image: Image) -> np.ndarray:
    is_path = isinstance(image, str | os.PathLike)
    try:
        content = read_image(epath.Path(image)) if isinstance(image, str | os.PathLike) else image
        if not isinstance(content, bytes):
            return require_rgb(np.asarray(content))
        images.header(content)
        return images.decode(content)
    except InputError as error:
        raise InputError(f"{image if is_path else f'Image {number}'!s}: {error}") from error
