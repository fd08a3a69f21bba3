"""Score thresholds and category ids in `evaluate` and `mine --detections`."""

import json

import pytest

from s4jax.config import ModelConfig
from s4jax.data import records
from s4jax.evaluation import metrics
from s4jax.models.model import Card, Model
from s4jax.selftrain.evaluate import evaluate
from s4jax.structures import Detections


@pytest.fixture
def write_results(data, tmp_path):
    """Writes the validation labels as results: class 0 scores `low_score`, the others 0.9."""

    def write(low_score=0.05, ids=(5, 7, 90), min_score=-1):
        entries = [
            {
                "file_name": example.source.file,
                "category_id": ids[label],
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "score": 0.9 if label else low_score,
            }
            for example in records.read(data / "val")
            for (x0, y0, x1, y1), label in zip(
                example.objects.boxes.tolist(), example.objects.classes, strict=True
            )
        ]
        path = tmp_path / "results.json"
        path.write_text(json.dumps([entry for entry in entries if entry["score"] >= min_score]))
        return path

    return write


@pytest.fixture
def get_scores(s4jax, data):
    return lambda path, *flags: json.loads(
        s4jax("evaluate", f"--results={path}", f"--data={data}/val", "--json", *flags)
    )


@pytest.mark.parametrize("metric", ["voc07", "coco"])
def test_threshold_applies_to_average_precision(s4jax, write_results, get_scores, metric):
    path, flag = write_results(), f"--metric={metric}"
    assert get_scores(path, flag)["ap50"] == pytest.approx(1)
    scores = get_scores(path, flag, "--threshold=0.5")
    assert (scores["ap50"], scores["threshold"]) == (pytest.approx(2 / 3), 0.5)
    flags = "--results=x", "--data=x", flag, "--threshold=best"
    assert "only to icdar15 and td500" in s4jax("evaluate", *flags, status=2)


def test_thresholded_results_are_explained(s4jax, data, write_results, get_scores):
    assert "note" not in get_scores(write_results())
    path = write_results(min_score=0.5)
    note = get_scores(path)["note"]
    assert "no score below 0.9" in note
    assert "predict --threshold=0.05" in note
    assert note in s4jax("evaluate", f"--results={path}", f"--data={data}/val")


def test_negative_scores_count_by_default(write_results, get_scores):
    expected = get_scores(write_results(low_score=0.5), "--metric=icdar15")["recall"]
    assert get_scores(write_results(low_score=-0.5), "--metric=icdar15")["recall"] == expected


def test_threshold_below_the_min_score_of_the_model_is_used(data, monkeypatch):
    def detect(model, dataset):
        truths = metrics.truths(dataset)
        tables = (Detections.of(x.objects.boxes, x.objects.classes, scores=0.02) for x in truths)
        return truths, [table[table.scores >= model.card.config.min_score] for table in tables]

    monkeypatch.setattr("s4jax.training.validation.detect", detect)
    dataset = records.read(data / "val")
    model = Model(Card(ModelConfig(), dataset.classes, dataset.category_ids, "voc07"), {})
    assert evaluate(model, data / "val").scores.headline == 0
    assert evaluate(model, data / "val", threshold=0.01).scores.headline == pytest.approx(1)


def test_categories_map_ids_in_both_commands(s4jax, data, write_results, get_scores, tmp_path):
    path, dataset = write_results(0.9, ids=(7, 90, 5)), records.read(data / "val")
    categories = "--categories=7={},90={},5={}".format(*dataset.classes)
    error = s4jax("evaluate", f"--results={path}", f"--data={data}/val", status=2)
    assert "--categories" in error
    assert get_scores(path, categories)["ap50"] == pytest.approx(1)

    flags = f"--detections={path}", f"--pool={data}/val", f"--classes={dataset.classes[1]}"
    flags += "--config=demo", "--config.mining.miner=threshold", f"--out={tmp_path}/out"
    assert "--categories" in s4jax("mine", *flags, status=2)
    s4jax("mine", *flags, categories)
    mined = records.read(tmp_path / "out")
    assert mined.classes == dataset.classes[1:2]
    assert mined.index["positives"].sum() == sum((x.objects.classes == 1).sum() for x in dataset)
