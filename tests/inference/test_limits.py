"""Raising the detection limits for crowded images."""

import dataclasses

import numpy as np
import pytest

from s4jax.config import SelectorConfig, load
from s4jax.inference import predictor
from s4jax.inference.candidates import Views
from s4jax.models.model import Card, Model
from s4jax.ops.selection import Found


@pytest.fixture
def used_limits(monkeypatch):
    """Installs a fake detector, and returns the `max_detections` of each call.

    A pixel's first two channels encode the image's object count. Each object takes four proposals,
    and the remaining output rows are filled with low-score boxes.
    """
    calls = []

    def compile_detector(detector, mesh):
        config = detector.config

        def detect(state, batch):
            calls.append(config.max_detections)
            object_counts = np.asarray(batch[0])[:, 0, 0, :2] @ [256, 1]
            rows = np.arange(config.max_detections)
            is_object = rows < np.minimum(object_counts, config.proposals // 4)[:, None]
            scores = np.where(is_object, 0.9, 0.1).astype("f4")
            corners = np.stack(np.divmod(rows, 50), axis=1)
            boxes = np.tile(np.hstack([corners, corners + 1]), (len(scores), 1, 1)).astype("f4")
            return Found(boxes, np.zeros(scores.shape, int), scores, scores > 0)

        return detect

    monkeypatch.setattr(predictor, "compile_detector", compile_detector)
    return calls


def create_model(preset):
    config = dataclasses.replace(load(preset).model, short_side=64, long_side=64)
    return Model(Card(config, ("a",), (1,), "coco"), {})


def create_image(object_count):
    return np.full((64, 64, 3), (*divmod(object_count, 256), 0), np.uint8)


def count_objects(detections):
    return (detections.scores > 0.5).sum()


@pytest.mark.parametrize("preset", ["objects", "objects_small"])
def test_a_crowded_image_gets_all_its_objects(used_limits, preset):
    expected = [3, 206, 90, 0, 101]
    results = predictor.Predictor(create_model(preset))(map(create_image, expected))
    assert list(map(count_objects, results)) == expected


def test_low_score_boxes_that_fill_the_output_raise_no_limit(used_limits):
    (detections,) = predictor.Predictor(create_model("objects_small"))([create_image(29)])
    assert (len(detections), used_limits) == (100, [100])


def test_the_first_result_is_kept_if_higher_limits_add_nothing(used_limits):
    (detections,) = predictor.Predictor(create_model("objects_small"))([create_image(40)])
    assert (len(detections), used_limits) == (100, [100, 200])


def test_an_image_beyond_the_highest_limits_is_flagged(used_limits):
    results = predictor.Predictor(create_model("objects")).predict(map(create_image, [206, 2000]))
    assert [result.is_truncated for result in results] == [False, True]
    assert max(used_limits) == 1600


def test_box_fusion_keeps_every_confident_candidate(used_limits):
    views = Views(create_model("objects"), SelectorConfig(zooms=(1, 1), roi_width=0))
    (candidates,) = views([create_image(206)])
    assert count_objects(candidates) == 206
