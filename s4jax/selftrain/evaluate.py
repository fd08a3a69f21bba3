"""The evaluation job: a model or a results file, against labelled data."""

import dataclasses
import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from etils import epath

from s4jax.config import ModelConfig
from s4jax.data.dataset import Dataset
from s4jax.data.sources import open_data, with_classes
from s4jax.errors import InputError
from s4jax.evaluation import label_file, metrics, results
from s4jax.models.model import Model
from s4jax.structures import Detections

type Threshold = float | Literal["best"] | None

_log = logging.getLogger(__name__)

_TRUNCATION_MARGIN = 0.01
"""How far above `ModelConfig.min_score` the lowest score of complete results may lie."""


@dataclasses.dataclass(frozen=True)
class Evaluation:
    scores: metrics.Scores
    gain: metrics.Difference | None
    """Over the baseline, if there was one."""
    note: str | None = None
    """Why the scores may be lower than the detector's."""

    def to_json(self) -> dict[str, Any]:
        baseline = {"baseline": self.gain.to_json()} if self.gain else {}
        return self.scores.to_json() | baseline | ({"note": self.note} if self.note else {})

    def __str__(self) -> str:
        gain = f"over the baseline: {self.gain}" if self.gain else None
        return "\n".join(filter(None, [str(self.scores), gain, self.note]))


def evaluate(
    subject: Model | epath.PathLike,
    data: epath.PathLike,
    metric: str | None = None,
    *,
    baseline: Model | None = None,
    threshold: Threshold = None,
    categories: Mapping[int, str] | None = None,
) -> Evaluation:
    """Scores a model, or the results at a path.

    Args:
        data: A labelled data set. For results, a COCO label file without its images will do.
        metric: By default the model's own. For results, `icdar15` if the one class is `text`,
            and else `coco`.
        baseline: A model to compare with, image by image.
        threshold: The lowest score that counts. By default `icdar15` and `td500` use a model's
            own, and otherwise every detection counts. `best`, for those two metrics, tunes it on
            `data`, which is optimistically biased.
        categories: For results, the detector's class names by category id.
    """
    if isinstance(subject, Model):
        if categories:
            raise InputError("--categories applies only to --results, not to --model.")
        metric = metric or subject.card.metric
    if metric is not None:
        metrics.require_known(metric)
        _validate_threshold(threshold, metric)
    min_score = None if threshold == "best" else threshold
    models = [each for each in (subject, baseline) if isinstance(each, Model)]
    if models or epath.Path(data).suffix != ".json":
        dataset = open_data(data)
        if not dataset.classes:
            raise InputError(f"{data} has no labels to score against.")
        classes, ids = dataset.classes, dataset.category_ids
        truths, detected = (
            _detect(models, dataset, min_score) if models else (metrics.truths(dataset), {})
        )
    else:
        truths, classes, ids = label_file.read(data)

    if metric is None:
        metric = "icdar15" if classes == ("text",) else "coco"
        _validate_threshold(threshold, metric)
        if metric == "icdar15":  # Its output has the same keys as td500's.
            _log.info("Scoring by icdar15. MSRA-TD500 needs --metric=td500.")

    def detections_of(each: Model | epath.PathLike) -> list[Detections]:
        tables = (
            detected[each]
            if isinstance(each, Model)
            else results.read(each, truths, classes, ids, categories)
        )
        if min_score is None:
            return tables
        return [table[table.scores >= np.float32(min_score)] for table in tables]

    found = detections_of(subject)

    def threshold_of(each: Model | epath.PathLike) -> float | None:
        if threshold is not None:
            return min_score
        if isinstance(each, Model):
            return each.card.threshold
        # Raw scores may be negative.
        return min((float(table.scores.min(initial=0)) for table in found), default=0.0)

    scores = metrics.evaluate(metric, truths, found, classes, threshold_of(subject))
    if min_score is not None:
        scores = dataclasses.replace(scores, values=scores.values | {"threshold": min_score})
    needs_note = not isinstance(subject, Model) and not math.isclose(scores.headline, 1)
    note = _explain_scores(found, metric, threshold) if needs_note else None
    if baseline is None:
        return Evaluation(scores, None, note)
    thresholds = threshold_of(subject), threshold_of(baseline)
    gain = metrics.compare(metric, truths, found, detections_of(baseline), thresholds)
    return Evaluation(scores, gain, note)


def _validate_threshold(threshold: Threshold, metric: str) -> None:
    if threshold == "best":
        if metric not in metrics.F_MEASURE_METRICS:
            raise InputError(
                f"--threshold=best applies only to icdar15 and td500. The AP of {metric} is "
                "highest without a threshold."
            )
    elif threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be finite, got {threshold}.")


def _explain_scores(
    detections: Sequence[Detections], metric: str, threshold: Threshold
) -> str | None:
    """Returns a note if results lack the scores, or the low-scoring detections, that are needed."""
    scores = np.concatenate([table.scores for table in detections])
    is_ap = metric not in metrics.F_MEASURE_METRICS
    if len(scores) and (scores == 1).all() and (is_ap or threshold is not None):
        return "Every score in the results is 1, so they cannot be ranked or thresholded."
    cutoff = ModelConfig.min_score
    if is_ap and threshold is None and len(scores) and scores.min() > cutoff + _TRUNCATION_MARGIN:
        return (
            f"The results have no score below {scores.min():.3g}. If they were thresholded, as "
            "`predict` does by default, the AP is lower than the detector's: `evaluate --model` "
            f"also counts detections down to {cutoff}. Use `predict --threshold={cutoff}` to "
            "write those too."
        )
    return None


def _detect(
    models: Sequence[Model], dataset: Dataset, min_score: float | None
) -> tuple[list[metrics.Truth], dict[Model, list[Detections]]]:
    # Scoring a file need not wait for JAX.
    from s4jax import hosts
    from s4jax.training.validation import detect

    for model in models:
        with_classes(dataset, model.card.classes)  # Refuses a class that the model lacks.
    hosts.require_same({"data": dataset.fingerprint, "models": [x.fingerprint for x in models]})
    detected = {}
    for model in models:
        card = model.card
        if min_score is not None:
            card = dataclasses.replace(card, config=card.config_from(min_score))
        truths, found = detect(dataclasses.replace(model, card=card), dataset)
        detected[model] = [_renumber(each, model.card.classes, dataset.classes) for each in found]
    return truths, detected


def _renumber(found: Detections, own: Sequence[str], wanted: Sequence[str]) -> Detections:
    """From a model's classes to the data's. Nobody labelled the others, so they are not judged."""
    numbers = np.array([wanted.index(name) if name in wanted else -1 for name in own], np.int32)
    found = found.replace(classes=numbers[found.classes])
    return found[found.classes >= 0]
