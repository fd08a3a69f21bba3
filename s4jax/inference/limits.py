"""Decides when an image is detected again with higher limits, because it has too many objects."""

import dataclasses
from collections.abc import Callable

from s4jax.config import ModelConfig

CONFIDENT_SCORE = 0.3
"""Detections below this score can fill the output's padding without raising the limits."""
MAX_DOUBLINGS = 4

# An object takes several of the RPN's top anchors and proposals, so those limits cut objects off
# long before their count is reached.
_PROPOSALS_PER_OBJECT = 10
_MIN_CROWDED_COUNT = 10


def double_limits(config: ModelConfig) -> ModelConfig:
    return dataclasses.replace(
        config,
        candidates=2 * config.candidates,
        proposals=2 * config.proposals,
        max_detections=2 * config.max_detections,
    )


def is_near_limits(confident_count: int, config: ModelConfig) -> bool:
    """Returns whether the limits in `config` may have cut off further confident detections."""
    object_capacity = min(config.candidates, config.proposals) // _PROPOSALS_PER_OBJECT
    return confident_count >= min(config.max_detections, max(object_capacity, _MIN_CROWDED_COUNT))


def detect_with_sufficient_limits[T](
    result: T,
    config: ModelConfig,
    detect: Callable[[ModelConfig], T],
    count_confident: Callable[[T], int],
) -> tuple[T, bool]:
    """Doubles the limits for as long as that adds confident detections.

    Args:
        result: An image's detections under `config`.
        detect: Detects in the same image under another config.

    Returns:
        The first result that higher limits do not improve, and whether it is still truncated
        after `MAX_DOUBLINGS`.
    """
    for _ in range(MAX_DOUBLINGS):
        if not is_near_limits(count_confident(result), config):
            return result, False
        config = double_limits(config)
        retried = detect(config)
        if count_confident(retried) <= count_confident(result):
            return result, False
        result = retried
    return result, is_near_limits(count_confident(result), config)
