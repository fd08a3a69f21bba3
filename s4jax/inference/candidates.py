"""The boxes that a selective net chooses from: one view's detections, or several views' vote."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from s4jax.config import SelectorConfig
from s4jax.data.prefetch import copies
from s4jax.geometry import affine, boxes
from s4jax.geometry.ragged import owners
from s4jax.inference.limits import CONFIDENT_SCORE
from s4jax.inference.predictor import Described, Prediction, Predictor
from s4jax.models.model import Card, Model
from s4jax.structures import Detections
from s4jax.structures.columns import shape_column

_SAME_OBJECT = 0.55  # IoU.


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates(Described):
    agreement: np.ndarray
    """float32 [n, 3]: the share of views that found it, their mean IoU with it, their top score."""


def most_candidates(card: Card, config: SelectorConfig) -> int:
    """Per image, unless it has more confident detections than that."""
    return max(config.candidates, card.config.max_detections)


class Views:
    """A model that looks at each image in all the ways that the config lists."""

    def __init__(self, model: Model, config: SelectorConfig, precision: str = "auto") -> None:
        self._config = config
        self.limit = most_candidates(model.card, config)
        self._predictors = [
            Predictor(self._zoomed(model, zoom), precision, describes=config.roi_width > 0)
            for zoom in config.zooms
        ]

    def __call__(self, images: Iterable[np.ndarray]) -> Iterator[Candidates]:
        return (prediction.detections for prediction in self.predict(images))

    def predict(self, images: Iterable[np.ndarray]) -> Iterator[Prediction[Candidates]]:
        """Yields each image's candidates, which are truncated if any view's detections are."""
        ways = list(itertools.product(self._predictors, range(1 + self._config.mirror)))
        streams = [
            _in_mirror(predictor, copy) if mirrored else predictor.predict(copy)
            for (predictor, mirrored), copy in zip(ways, copies(images, len(ways)), strict=True)
        ]
        for predictions in zip(*streams, strict=True):
            views, truncation_flags = zip(*predictions, strict=True)
            voted = vote(views)
            limit = max(self.limit, *map(len, views), (voted.scores >= CONFIDENT_SCORE).sum())
            best = np.argsort(-voted.scores, kind="stable")[:limit]
            candidates = voted[best[voted.scores[best] >= self._config.min_score]]
            yield Prediction(candidates, any(truncation_flags))

    def _zoomed(self, model: Model, zoom: float) -> Model:
        config = model.card.config
        config = dataclasses.replace(
            config,
            short_side=math.ceil(zoom * config.short_side),
            long_side=math.ceil(zoom * config.long_side),
            min_score=self._config.min_score,
            max_detections=self.limit,
        )
        return Model(dataclasses.replace(model.card, config=config), model.weights)


def vote(views: Sequence[Detections]) -> Candidates:
    """Merges each object's detections, at most one a view.

    Boxes are averaged by score, and scores over all views, so that a view which missed the object
    counts as 0. The shape and the features are those of the surest view.
    """
    found = Detections.join(views)
    view = owners(views)
    order = np.argsort(-found.scores, kind="stable")
    found, view = found[order], view[order]
    alike = boxes.iou(found.boxes, found.boxes) >= _SAME_OBJECT
    alike &= (found.classes[:, None] == found.classes) & (view[:, None] != view)
    np.fill_diagonal(alike, True)

    free, members = np.ones(len(found), bool), np.zeros_like(alike)
    for leader in range(len(found)):
        if free[leader]:
            near = np.flatnonzero(alike[leader] & free)
            members[leader, near[np.unique(view[near], return_index=True)[1]]] = True
            free[near] = False
    leaders = members.any(axis=1)
    members = members[leaders]

    weights = members * found.scores.clip(1e-12)
    merged = weights @ found.boxes / weights.sum(axis=1, keepdims=True)
    overlap = (members * boxes.iou(merged, found.boxes)).sum(axis=1) / members.sum(axis=1)
    agreement = np.stack([members.sum(axis=1) / len(views), overlap, found.scores[leaders]], axis=1)
    voted = found[leaders].replace(boxes=merged, scores=weights.sum(axis=1) / len(views))
    columns = {"pooled": np.zeros((len(voted), 0), np.float32)} | vars(voted)
    return Candidates(**columns, agreement=agreement.astype(np.float32))


def _in_mirror(predictor: Predictor, images: Iterable[np.ndarray]) -> Iterator[Prediction]:
    images, inputs = copies(images, 2)
    predictions = predictor.predict(map(np.fliplr, inputs))
    for image, (found, is_truncated) in zip(images, predictions, strict=True):
        width = image.shape[1]
        back = affine.translation(width, 0) @ affine.scaling(-1, 1)
        shapes = shape_column(shape and shape.mirrored(width) for shape in found.shapes)
        restored = found.replace(boxes=affine.apply_to_boxes(back, found.boxes), shapes=shapes)
        yield Prediction(restored, is_truncated)
