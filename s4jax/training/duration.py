"""The expected duration of a job, extrapolated from a timed forward pass on this host."""

import functools
import logging
import math
import timeit

import jax
import numpy as np

from s4jax import runtime
from s4jax.config import Config, ModelConfig
from s4jax.geometry.canvas import canvas_for
from s4jax.inference.predictor import compile_detector, get_default_batch_size
from s4jax.models.backbones.factory import create_backbone
from s4jax.models.detector import Detector
from s4jax.models.initial import weight_shapes
from s4jax.models.variables import as_variables
from s4jax.training.schedule import get_student_length

_MIN_STEPS = 200  # A shorter job would take longer to estimate than to run.
_COMPILE_MINUTES_PER_STAGE = 1
_BACKWARD_COST = 2  # Relative to the forward pass through the same layers.
_BACKBONE_COST_FRACTION = 0.85

_log = logging.getLogger(__name__)


def log_training_duration(
    config: Config, class_count: int, val_size: int, has_pseudo_labels: bool
) -> None:
    """Logs the expected duration of one training stage."""
    if config.train.total_steps >= _MIN_STEPS:
        pseudo_share = config.train.pseudo_share if has_pseudo_labels else 0
        pixel_count = count_training_pixels(config, 1, val_size, pseudo_share)
        minutes = _estimate_minutes(config, None, class_count, pixel_count)
        _log.info("Expected duration of this stage: about %d minutes.", minutes)


def log_self_training_duration(
    config: Config,
    teacher: ModelConfig | None,
    class_count: int,
    val_size: int,
    pool_size: int,
    frame_count: int = 0,
) -> None:
    """Logs the expected duration of `selftrain`, if it runs all of its rounds.

    Args:
        config: The job's config, as it applies to the student.
        teacher: The architecture of a given teacher, or None if the job trains one.
        class_count: The number of classes.
        val_size: The number of validation images.
        pool_size: The number of still images to mine.
        frame_count: The number of video frames to mine.
    """
    if config.train.total_steps < _MIN_STEPS:
        return
    estimate = functools.partial(_estimate_minutes, config, class_count=class_count)
    minutes = {}
    if teacher is None:
        minutes["teacher"] = estimate(
            None, pixel_count=count_training_pixels(config, 1, val_size, 0)
        )
    if image_count := (pool_size + val_size) * _count_mining_views(config) + frame_count:
        pixel_count = image_count * math.prod(_get_typical_canvas(teacher or config.model))
        minutes["mining"] = config.rounds * estimate(teacher, pixel_count=pixel_count)
    length = get_student_length(config, pool_size + frame_count) + config.student.fine_tuning
    pixel_count = count_training_pixels(config, length, val_size, config.train.pseudo_share)
    minutes["student"] = config.rounds * estimate(None, pixel_count=pixel_count)
    stages = ", ".join(f"{name} {value}" for name, value in minutes.items())
    _log.info("Expected duration of the job: about %d minutes (%s).", sum(minutes.values()), stages)


def count_training_pixels(
    config: Config, length: float, val_size: int, pseudo_share: float
) -> float:
    """Returns a stage's cost as the number of pixels that inference processes in the same time.

    Args:
        config: Specifies the model, the canvas, the objective and the teacher's length.
        length: The stage's length relative to the teacher's.
        val_size: The number of validation images.
        pseudo_share: The fraction of images that come from the pool.
    """
    train, backbone = config.train, create_backbone(config.model)
    frozen = [backbone.is_frozen(f"{x}/kernel", train.frozen_stages) for x in backbone.block_names]
    cost = 1 + (_BACKWARD_COST + train.remat) * (1 - _BACKBONE_COST_FRACTION * np.mean(frozen))
    if pseudo_share and train.objective != "labels":  # The second view.
        cost += pseudo_share if train.objective == "online" else cost
    image_count = length * train.total_steps * train.batch_size
    validation_pixels = val_size * math.prod(_get_typical_canvas(config.model))
    return float(
        cost * image_count * math.prod(config.augment.canvas)
        + (train.validations + 1) * validation_pixels
    )


def _count_mining_views(config: Config) -> float:
    if config.mining.miner == "none":
        return 0
    if config.mining.needs_selector:
        return sum(zoom**2 for zoom in config.selector.zooms) * (1 + config.selector.mirror)
    return config.generation.frames if config.mining.miner.startswith("gen_") else 1


def _get_typical_canvas(model: ModelConfig) -> tuple[int, int]:
    return canvas_for(3, 4, model.short_side, model.long_side)


def _estimate_minutes(
    config: Config, model: ModelConfig | None, class_count: int, pixel_count: float
) -> int:
    detector = Detector(model or config.model, class_count, runtime.compute_dtype(config.precision))
    pixels_per_second = _measure_pixels_per_second(detector) * jax.process_count()
    return _COMPILE_MINUTES_PER_STAGE + math.ceil(pixel_count / pixels_per_second / 60)


@functools.cache
def _measure_pixels_per_second(detector: Detector) -> float:
    """Uses zero weights, so it needs no download. Validation reuses the compiled program."""
    mesh, canvas = runtime.local_mesh(), _get_typical_canvas(detector.config)
    batch_size = mesh.size * get_default_batch_size()
    weights = {path: np.zeros(x.shape, x.dtype) for path, x in weight_shapes(detector).items()}
    state = runtime.replicate((as_variables(weights), np.float32(0)), mesh)
    images = np.zeros((batch_size, *canvas, 3), np.uint8)
    batch = runtime.split((images, np.array([canvas] * batch_size, "f4")), mesh)
    detect = compile_detector(detector, mesh)
    times = timeit.repeat(lambda: jax.block_until_ready(detect(state, batch)), number=1, repeat=3)
    return images[..., 0].size / min(times)
