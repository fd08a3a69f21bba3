"""Score thresholds that need no validation set (LabelMatch, Chen et al.)."""

import numpy as np

from s4jax.data.dataset import Dataset
from s4jax.models.model import Model
from s4jax.structures import Detections, State
from s4jax.training.validation import detect

_MIN_SAMPLE_SIZE, _SAMPLE_SIZE_PER_CLASS = 256, 32
_THRESHOLD_RANGE = (0.3, 0.95)  # Bounds the harm of a class that is far rarer in the pool.


def match_class_counts(
    teacher: Model, labelled: Dataset, pool: Dataset, precision: str
) -> tuple[float, ...]:
    """Finds each class's threshold at which a pool image has as many boxes as a labelled one.

    Both counts are estimated on a fixed random sample of images.
    """
    class_count = len(teacher.card.classes)
    sample_size = max(_MIN_SAMPLE_SIZE, _SAMPLE_SIZE_PER_CLASS * class_count)
    labelled, pool = (
        data.subset(np.random.default_rng(0).permutation(len(data))[:sample_size])
        for data in (labelled, pool)
    )
    classes = np.concatenate(
        [x.objects.classes[x.objects.states == State.POSITIVE] for x in labelled]
    )
    expected_counts = np.bincount(classes, minlength=class_count) * len(pool) / len(labelled)
    _, detections = detect(teacher, pool, precision)
    return select_count_thresholds(Detections.join(detections), expected_counts)


def select_count_thresholds(detections: Detections, counts: np.ndarray) -> tuple[float, ...]:
    """Returns for each class the score of its `counts[class]`-th best detection, within bounds."""
    thresholds = []
    for label, count in enumerate(counts):
        scores = np.sort(detections.scores[detections.classes == label])[::-1]
        thresholds.append(np.concatenate([[1], scores, [0]]).take(round(count), mode="clip"))
    return tuple(np.clip(thresholds, *_THRESHOLD_RANGE).round(3).tolist())
