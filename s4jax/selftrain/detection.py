"""A model as a miner sees it: a function from frames to detections, which remembers them."""

import logging
from collections.abc import Iterable, Iterator

from etils import epath

from s4jax import files, process
from s4jax.config import GenerationConfig
from s4jax.data.frames import Frame
from s4jax.data.pools import Part
from s4jax.data.prefetch import copies
from s4jax.errors import InputError
from s4jax.inference import limits
from s4jax.inference.predictor import Predictor
from s4jax.inference.selective import SelectivePredictor
from s4jax.mining.cache import cached
from s4jax.mining.miner import Detect
from s4jax.mining.truncation import TruncatedDetections
from s4jax.models.model import Model
from s4jax.structures import Detections

_log = logging.getLogger(__name__)


class CachingDetector:
    def __init__(
        self,
        model: Model,
        precision: str = "auto",
        lowest_score: float = 1.0,
        cache: epath.PathLike | None = None,
        selects: bool = False,
    ) -> None:
        """Keeps detections from the model's own lowest score, unless `lowest_score` is lower, so
        that one cache serves every threshold. `cache` is by default in the user's cache folder.
        With `selects`, they are the selective net's candidates, and carry its verdicts."""
        lowest = model.card.config_from(lowest_score).min_score
        confident_score = min(lowest_score, limits.CONFIDENT_SCORE)
        self._predictor = (
            SelectivePredictor(model, precision)
            if selects
            else Predictor(model, precision, min_score=lowest, confident_score=confident_score)
        )
        self._key = (
            model.fingerprint,
            model.card.config,
            precision,
            model.card.selector if selects else (lowest, confident_score),
            limits.MAX_DOUBLINGS,
        )
        self._directory, self._classes = _choose_cache_directory(cache), model.card.classes

    def on(self, part: Part, video: GenerationConfig | None = None) -> Detect:
        """For the part's frames in order, each followed by its generated `video`, if any."""
        if self._directory is None:
            return self._detect
        key = self._key, part.fingerprint
        return cached(self._detect, self._directory, key, self._classes, video)

    def _detect(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Detections]]:
        frames, inputs = copies(frames, 2)
        predictions = self._predictor.predict(frame.pixels for frame in inputs)
        for frame, (detections, is_truncated) in zip(frames, predictions, strict=True):
            yield frame, TruncatedDetections(**vars(detections)) if is_truncated else detections


def _choose_cache_directory(requested: epath.PathLike | None) -> epath.Path | None:
    """Returns None if no directory is requested and the default one is not writable."""
    directory = epath.Path(requested or process.cache_folder() / "detections")
    if files.in_bucket(directory) or process.is_writable(directory):
        return directory
    if requested:
        raise InputError(f"--cache={directory} is not a writable directory.")
    _log.info("%s is not writable, so detections are not cached.", directory)
    return None
