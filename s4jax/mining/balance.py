"""The balance loss's soft targets. `training.losses.class_loss` is its Eq. 7."""

import numpy as np

from s4jax.structures import Objects, Origin


def balance_targets(objects: Objects) -> Objects:
    """Eq. 6: only the detector's own labels are trusted less than fully."""
    targets = np.where(objects.origins == Origin.DETECTOR, objects.scores, np.float32(1))
    return objects.replace(targets=targets)
