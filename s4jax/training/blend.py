"""Averaging a student's weights with its teacher's (WiSE-FT, Wortsman et al.).

The student has learned from noisy labels, and the teacher from few. Their errors differ, and since
one was trained from the other, the weights between them make working detectors too.
"""

import dataclasses

from s4jax.config import Config
from s4jax.data.dataset import Dataset
from s4jax.models.model import Model
from s4jax.training.validation import validate


def blend(student: Model, teacher: Model, share: float) -> Model:
    """`share` is the teacher's. A head that only the student has stays as it is."""
    weights = {
        path: own + share * (teacher.weights.get(path, own) - own)
        for path, own in student.weights.items()
    }
    return dataclasses.replace(student, weights=weights)


def best_blend(student: Model, teacher: Model, val: Dataset | None, config: Config) -> Model:
    """The student, or its blend if that validates better or cannot be validated."""
    blended = blend(student, teacher, config.student.blend)
    if val is None:
        return blended
    blended, _ = validate(blended, val, config.metric, config.precision)
    return max(student, blended, key=lambda model: model.card.headline or 0)
