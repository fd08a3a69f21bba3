"""Raises the detector's static limits to the object counts of its training data."""

import dataclasses
import logging
import math

import numpy as np

from s4jax.config import Config, LossConfig, ModelConfig
from s4jax.data.dataset import Dataset

_PROPOSALS_PER_OBJECT = 5  # Several proposals of one object survive the RPN's NMS.
_ROIS_PER_OBJECT = 4  # A quarter of the sampled RoIs are foreground.
_ANCHORS_PER_OBJECT = 2  # Half of the sampled anchors are foreground.
_TRAINING_QUANTILE = 0.95
_MULTIPLE = 32
_MAX_LIMIT = 4096  # Bounds the memory of a step. Inference raises its limits further per image.

_log = logging.getLogger(__name__)


def raise_limits(config: Config, labelled: Dataset) -> Config:
    """Returns `config` with limits that suit `labelled`. A sufficient limit is unchanged.

    Inference limits follow the largest object count. Training limits follow its 95th percentile,
    so that a few dense images do not slow every step. Pseudo-labels are not counted, since a weak
    teacher's false positives would inflate the limits.
    """
    counts = labelled.index["positives"]
    max_count, high_count = int(counts.max()), int(np.quantile(counts, _TRAINING_QUANTILE))
    factors = dict.fromkeys(("candidates", "proposals"), _PROPOSALS_PER_OBJECT)
    model = _raise_fields(config.model, "model", max_count, factors)
    factors |= {"rois": _ROIS_PER_OBJECT, "anchors": _ANCHORS_PER_OBJECT}
    loss = _raise_fields(config.loss, "loss", high_count, factors)
    return dataclasses.replace(config, model=model, loss=loss)


def _raise_fields[Section: (ModelConfig, LossConfig)](
    section: Section, prefix: str, object_count: int, factors: dict[str, int]
) -> Section:
    changes: dict = {}
    for name, factor in factors.items():
        required = min(factor * object_count, _MAX_LIMIT)
        if getattr(section, name) < required:
            changes[name] = _MULTIPLE * math.ceil(required / _MULTIPLE)
            _log.info(
                "Raising %s.%s to %d for %d objects per image.",
                *(prefix, name, changes[name], object_count),
            )
    return dataclasses.replace(section, **changes)
