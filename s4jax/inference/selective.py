"""Detections with a selective net's verdict on each."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from s4jax.data.prefetch import copies
from s4jax.errors import InputError
from s4jax.geometry import boxes
from s4jax.inference.candidates import Candidates, Views
from s4jax.inference.predictor import Prediction
from s4jax.models.model import SELECTOR, Model
from s4jax.models.selector import Evidence, SelectiveNet
from s4jax.models.variables import as_variables
from s4jax.structures import Detections


def evidence(found: Candidates, height: int, width: int, is_learned: bool = False) -> Evidence:
    """Eq. 4, the views' agreement, and whether the teacher was trained on the image.

    The last lets the net learn from such images without trusting others as it would them.
    """
    score, top = _logit(found.scores), _logit(found.agreement[:, 2])
    geometry = np.hstack([found.boxes[:, :2], boxes.sizes(found.boxes)]) / ([width, height] * 2)
    of_image = np.tile([width, height], (len(found), 1))
    measures = np.column_stack([score, geometry, of_image, top, found.agreement[:, :2]])
    plain = np.column_stack([score, is_learned * score, np.full(len(found), is_learned)])
    return Evidence(found.pooled, measures.astype("f4"), plain.astype("f4"), found.classes)


class SelectivePredictor:
    """A model with a selective net, which sees images in the views that it was fitted on."""

    def __init__(self, model: Model, precision: str = "auto") -> None:
        if model.card.selector is None:
            raise InputError(
                "This miner needs a model with a selective net. `s4jax train` with this config "
                "leaves one, and `s4jax selftrain` keeps its teacher's in round-1/selector."
            )
        self._views = Views(model, model.card.selector, precision)
        self._net = SelectiveNet(model.card.selector, len(model.card.classes))
        self._variables = jax.device_put(
            {"params": as_variables(model.weights)["params"][SELECTOR]}
        )

    def predict(self, images: Iterable[np.ndarray]) -> Iterator[Prediction[Detections]]:
        """Yields each image's candidates, with the net's probabilities in `selector`."""
        images, inputs = copies(images, 2)
        for image, (found, is_truncated) in zip(images, self._views.predict(inputs), strict=True):
            yield Prediction(self.judge(found, *image.shape[:2]), is_truncated)

    def judge(self, found: Candidates, height: int, width: int) -> Detections:
        limit = self._views.limit
        row_count = limit * max(math.ceil(len(found) / limit), 1)  # Few shapes, few compilations.

        def pad(column: np.ndarray) -> np.ndarray:
            return np.resize(column, (row_count, *column.shape[1:]))

        padded = jax.tree.map(pad, evidence(found, height, width))
        verdicts = np.asarray(_probabilities(self._net, self._variables, padded))[: len(found)]
        return Detections(found.boxes, found.classes, found.scores, found.shapes, verdicts)


@functools.partial(jax.jit, static_argnums=0)
def _probabilities(net: SelectiveNet, variables: dict, rows: Evidence) -> Array:
    logits: Any = net.apply(variables, rows)
    return jax.nn.softmax(logits)


def _logit(scores: np.ndarray) -> np.ndarray:
    scores = scores.clip(1e-4, 1 - 1e-4)
    return np.log(scores / (1 - scores))
