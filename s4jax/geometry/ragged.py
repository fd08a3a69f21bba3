"""Groups of unequal length that are laid end to end."""

from collections.abc import Sequence, Sized

import numpy as np


def owners(groups: Sequence[Sized]) -> np.ndarray:
    """For each member of each group, that group's position."""
    return np.repeat(np.arange(len(groups)), [len(group) for group in groups])
