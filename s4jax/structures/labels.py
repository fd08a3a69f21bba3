"""What a label means for training, and where it came from. Records store these numbers."""

import enum

import numpy as np


class State(enum.IntEnum):
    POSITIVE = 0
    """Foreground."""
    IGNORE = 1
    """Anchors and RoIs on it that match no positive get no loss."""
    HARD_NEGATIVE = 2
    """Background that is sure to be sampled."""


class Origin(enum.IntEnum):
    HUMAN = 0
    DETECTOR = 1
    TRACKER = 2


def states_from_scores(scores: np.ndarray, positive: float) -> np.ndarray:
    """The state that a kept detection earns: trusted from `positive` up, else in doubt."""
    return np.where(scores >= positive, State.POSITIVE, State.IGNORE).astype(np.int32)
