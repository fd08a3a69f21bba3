import numpy as np

from s4jax.data.frames import Frame
from s4jax.mining.threshold import ThresholdMiner
from s4jax.structures import Detections, Origin, Source, State


def mined(miner, *scores_by_image):
    pool = [
        Frame(Source(str(i)), np.zeros((9, 9, 3), np.uint8)) for i in range(len(scores_by_image))
    ]
    found = [Detections.of([[0, 0, 1, 1]] * len(each), scores=each) for each in scores_by_image]
    return list(miner(pool, lambda examples: zip(examples, found, strict=True)))


def test_only_images_with_a_confident_detection_are_kept():
    (example,) = mined(ThresholdMiner(0.5), [], [0.75, 0.5, 0.25], [0.25])
    assert example.source.file == "1"
    assert example.objects.scores.tolist() == [0.75, 0.5]
    assert example.objects.targets.tolist() == [1, 1]
    assert example.objects.origins.tolist() == [Origin.DETECTOR] * 2


def test_doubtful_detections_become_ignores():
    (example,) = mined(ThresholdMiner(0.7, ignore_score=0.3), [0.9, 0.4, 0.1], [0.4])
    assert example.objects.states.tolist() == [State.POSITIVE, State.IGNORE]
