"""Ground truth without the images, light enough to keep for a whole training run."""

from dataclasses import dataclass

import numpy as np

from s4jax.data.dataset import Dataset
from s4jax.structures import Objects, Source, State


@dataclass(frozen=True, eq=False)
class Truth:
    """One image's labels."""

    source: Source
    height: int
    width: int
    objects: Objects

    @property
    def wanted(self) -> Objects:
        """The objects that a detector must find."""
        return self.objects[self.objects.states == State.POSITIVE]

    @property
    def ignored(self) -> Objects:
        """The objects that it is neither credited nor blamed for finding."""
        return self.objects[self.objects.states == State.IGNORE]

    def count_wanted(self, class_count: int) -> np.ndarray:
        classes = self.objects.classes[self.objects.states == State.POSITIVE]
        return np.bincount(classes, minlength=class_count)


def truths(dataset: Dataset) -> list[Truth]:
    return [Truth(each.source, each.height, each.width, each.objects) for each in dataset]
