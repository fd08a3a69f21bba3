import numpy as np
import pytest

from s4jax.evaluation.truth import Truth
from s4jax.structures import Detections, Objects, Source, State


@pytest.fixture
def random_case():
    """Makes overlapping objects of three classes and every state, and noisy detections of them.

    Whole-pixel boxes and two-digit scores make ties common.
    """

    def make(seed, images=12):
        rng = np.random.default_rng(seed)
        truths, detections = [], []
        for number in range(images):
            count = rng.integers(0, 9)
            corner = rng.integers(0, 80, (count, 2))
            boxes = np.hstack([corner, corner + rng.integers(12, 130, (count, 1))])
            states = rng.choice(list(State), count, p=[0.7, 0.2, 0.1])
            objects = Objects.of(boxes, rng.integers(0, 3, count), states=states)
            truths.append(Truth(Source(f"img_{number}.jpg"), 220, 240, objects))
            seen = objects[rng.permutation(2 * count) % max(count, 1)][: rng.integers(0, 16)]
            detections.append(
                Detections.of(
                    seen.boxes + rng.integers(-5, 6, seen.boxes.shape),
                    np.where(rng.random(len(seen)) < 0.2, 0, seen.classes),
                    scores=rng.random(len(seen)).round(2),
                )
            )
        return truths, detections

    return make
