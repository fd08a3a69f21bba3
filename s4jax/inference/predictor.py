"""Detection on a stream of images, in batches of a few static shapes."""

import collections
import dataclasses
import functools
import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array

from s4jax import runtime
from s4jax.config import ModelConfig
from s4jax.data import images
from s4jax.data.prefetch import copies, prefetch
from s4jax.errors import InputError
from s4jax.geometry import boxes, canvas, masks
from s4jax.inference import limits
from s4jax.models.detector import Detector
from s4jax.models.model import Model
from s4jax.models.variables import as_variables
from s4jax.ops.selection import Found
from s4jax.structures import Detections

_ACCELERATOR_BATCH = 8  # Images a device. A CPU gains little from more than one.
_PATIENCE = 8  # An image waits for others of its shape until so many batches' worth have come.
_AHEAD = 3  # Batches that are on the devices behind the one that is handed on.

_log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    """An image at the size that a model sees it, in the top left of its canvas."""

    canvas: np.ndarray
    size: tuple[int, int]
    original_size: tuple[int, int]


@dataclasses.dataclass(frozen=True, eq=False)
class Described(Detections):
    pooled: np.ndarray
    """bfloat16 [n, features]: each box's RoI features."""


class Prediction[T: Detections](NamedTuple):
    detections: T
    is_truncated: bool
    """Whether even the highest limits cut off confident detections."""


@dataclasses.dataclass
class _Batch:
    images: list[Fitted]
    found: Found | None = None
    """Once it is launched."""


class Predictor:
    """A model on this host's devices. Detections are in the pixels of the images given.

    An image with more objects than the model's limits allow is detected again with higher ones.
    """

    def __init__(
        self,
        model: Model,
        precision: str = "auto",
        batch_size: int | None = None,
        min_score: float | None = None,
        describes: bool = False,
        mesh: Mesh | None = None,
        confident_score: float = limits.CONFIDENT_SCORE,
    ) -> None:
        """`batch_size` counts images a device. `min_score` replaces the model's own. With
        `describes`, detections are `Described`. `mesh` replaces all of this host's devices.
        Limits are raised if they cut off detections that score at least `confident_score`."""
        min_score = model.card.config.min_score if min_score is None else min_score
        self._config = model.card.config_from(min_score)
        self._mesh = mesh or runtime.local_mesh()
        per_device = batch_size or get_default_batch_size()
        self._batch_size = per_device * self._mesh.size
        dtype = runtime.compute_dtype(precision)
        self._detector = Detector(self._config, len(model.card.classes), dtype, describes)
        state = as_variables(model.detector_weights), np.float32(min_score)
        self._state = runtime.replicate(state, self._mesh)
        self._confident_score = confident_score
        self._retry_mesh = runtime.mesh([self._mesh.devices.flat[0]])
        self._retry_lock = threading.Lock()

    def __call__(self, inputs: Iterable[np.ndarray | bytes]) -> Iterator[Detections]:
        """Detects in uint8 RGB arrays or encoded images, in order."""
        for detections, is_truncated in self.predict(inputs):
            if is_truncated:
                _log.warning(
                    "An image has more objects than the %d that were detected at the highest "
                    "limits. Use tiles: --tile, or tile= in Python.",
                    len(detections),
                )
            yield detections

    def predict(self, inputs: Iterable[np.ndarray | bytes]) -> Iterator[Prediction[Detections]]:
        """Like calling the predictor, but also returns whether each result is truncated."""
        fitted = prefetch(functools.partial(fit_to_canvas, config=self._config), inputs)
        return prefetch(lambda launched: self._complete(*launched), self._run_ahead(fitted))

    def paired[T](
        self, items: Iterable[T], image: Callable[[T], np.ndarray | bytes]
    ) -> Iterator[tuple[T, Detections]]:
        """Each item, with the detections in its `image`."""
        items, ahead = copies(items, 2)
        return zip(items, self(map(image, ahead)), strict=True)

    def _complete(self, image: Fitted, batch: Found, row: int) -> Prediction[Detections]:
        def detect_again(config: ModelConfig) -> tuple[Found, int]:
            # One image on one device bounds the memory. The lock avoids duplicate compilations.
            with self._retry_lock:
                detector = self._detector.clone(config=config)
                return _launch(detector, self._retry_state, [image], self._retry_mesh), 0

        def count_confident(result: tuple[Found, int]) -> int:
            scores = np.asarray(result[0].scores)[result[1]]  # Padding scores 0.
            return int(np.count_nonzero(scores[scores >= self._confident_score]))

        result, is_truncated = limits.detect_with_sufficient_limits(
            (batch, row), self._config, detect_again, count_confident
        )
        return Prediction(_unpack(image, *result), is_truncated)

    @functools.cached_property
    def _retry_state(self) -> Any:
        return runtime.replicate(self._state, self._retry_mesh)

    def _run_ahead(self, fitted: Iterator[Fitted]) -> Iterator[tuple[Fitted, Found, int]]:
        """Each input, its batch's result and its row in that. JAX returns at once, so later
        batches are on the devices while earlier ones are unpacked."""
        filling: dict[tuple[int, ...], _Batch] = {}
        waiting: collections.deque[tuple[_Batch, int]] = collections.deque()

        def launch(shape: tuple[int, ...]) -> None:
            batch = filling.pop(shape)
            rows = list(itertools.islice(itertools.cycle(batch.images), self._batch_size))
            batch.found = _launch(self._detector, self._state, rows, self._mesh)

        def oldest() -> tuple[Fitted, Any, int]:
            batch, row = waiting.popleft()
            if batch.found is None:
                launch(batch.images[row].canvas.shape)
            return batch.images[row], batch.found, row

        def is_due() -> bool:
            batches = _PATIENCE if waiting[0][0].found is None else _AHEAD
            return len(waiting) > batches * self._batch_size

        for item in fitted:
            batch = filling.setdefault(item.canvas.shape, _Batch([]))
            waiting.append((batch, len(batch.images)))
            batch.images.append(item)
            if len(batch.images) == self._batch_size:
                launch(item.canvas.shape)
            while is_due():
                yield oldest()
        for shape in list(filling):
            launch(shape)
        while waiting:
            yield oldest()


def get_default_batch_size() -> int:
    """Returns the number of images per device in one inference batch."""
    return 1 if runtime.on_cpu() else _ACCELERATOR_BATCH


def fit_to_canvas(image: np.ndarray | bytes, config: ModelConfig) -> Fitted:
    pixels = images.decode(image) if isinstance(image, bytes) else require_rgb(image)
    original = pixels.shape[0], pixels.shape[1]
    height, width = canvas.fit_size(*original, config.short_side, config.long_side)
    shape = canvas.canvas_for(*original, config.short_side, config.long_side)
    padded = np.zeros((*shape, 3), np.uint8)
    method = cv2.INTER_AREA if 2 * width < pixels.shape[1] else cv2.INTER_LINEAR
    cv2.resize(pixels, (width, height), padded[:height, :width], interpolation=method)
    return Fitted(padded, (height, width), original)


def require_rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(f"An image must be uint8 [h, w, 3], not {pixels.dtype} {pixels.shape}.")
    return pixels


@functools.cache
def compile_detector(detector: Detector, mesh: Mesh) -> Callable[..., Found]:
    """Kept for the life of the process, so that new weights compile nothing."""

    def detect(state: tuple[dict, Array], batch: tuple[Array, Array]) -> Any:
        variables, min_score = state
        return detector.apply(variables, *batch, min_score)

    return runtime.compile_parallel(detect, mesh, updates=False)


def _launch(detector: Detector, state: Any, rows: Sequence[Fitted], mesh: Mesh) -> Found:
    arrays = np.stack([x.canvas for x in rows]), np.array([x.size for x in rows], "f4")
    return compile_detector(detector, mesh)(state, runtime.split(arrays, mesh))


def _unpack(item: Fitted, batch: Found, row: int) -> Detections:
    real = np.asarray(batch.real)[row]
    found = jax.tree.map(lambda x: np.asarray(x)[row, real], batch)
    scale = np.tile(np.divide(item.original_size, item.size)[::-1], 2)
    placed = boxes.clip(found.boxes * scale, *item.original_size)
    shapes = [None] * len(placed) if found.masks is None else map(masks.paste, found.masks, placed)
    detections = Detections.of(placed, found.classes, scores=found.scores, shapes=shapes)
    return (
        detections if found.pooled is None else Described(**vars(detections), pooled=found.pooled)
    )
