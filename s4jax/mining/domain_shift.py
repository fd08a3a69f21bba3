"""A classifier two-sample test of whether two sets of images come from different domains."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

MIN_SHIFT_AUC = 0.8
"""From this `compute_domain_auc` up, two sets count as different domains."""

_SIDE = 128
_PYRAMID_LEVEL_COUNT = 4
_QUANTILES = (0.1, 0.5, 0.9)
_FOLD_COUNT = 4
_MIN_IMAGES = 2 * _FOLD_COUNT
_RIDGE = 0.1


def compute_image_statistics(pixels: UInt8[np.ndarray, "height width 3"]) -> np.ndarray:
    """Returns quantiles of the Lab channels, and of the log gradient magnitude at four scales."""
    resized = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    channels = list(cv2.split(cv2.cvtColor(resized, cv2.COLOR_RGB2LAB).astype(np.float32)))
    level = channels[0]
    for _ in range(_PYRAMID_LEVEL_COUNT):
        channels += [np.log1p(np.abs(np.diff(level, axis=axis))) for axis in (0, 1)]
        level = cv2.pyrDown(level)
    return np.concatenate([np.quantile(channel, _QUANTILES) for channel in channels])


def compute_domain_auc(
    first: Float[np.ndarray, "n features"], second: Float[np.ndarray, "m features"]
) -> float | None:
    """Returns the cross-validated ROC AUC of a linear discriminant between two sets of statistics.

    It is about 0.5 for one domain and 1 for separable ones. The folds are contiguous, so that
    consecutive video frames share a fold. None if a set has fewer than `_MIN_IMAGES` rows.
    """
    if min(len(first), len(second)) < _MIN_IMAGES:
        return None
    scale = np.concatenate([first, second]).std(axis=0) + 1e-6
    sets = [np.array_split(features / scale, _FOLD_COUNT) for features in (first, second)]
    aucs = []
    for index in range(_FOLD_COUNT):
        negatives, positives = (np.concatenate(x[:index] + x[index + 1 :]) for x in sets)
        covariance = (np.cov(negatives.T) + np.cov(positives.T)) / 2 + _RIDGE * np.eye(len(scale))
        weights = np.linalg.solve(covariance, positives.mean(axis=0) - negatives.mean(axis=0))
        margins = np.subtract.outer(sets[1][index] @ weights, sets[0][index] @ weights)
        aucs.append((np.sign(margins).mean() + 1) / 2)
    return float(np.mean(aucs))
