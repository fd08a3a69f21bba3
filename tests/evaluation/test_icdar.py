import numpy as np
import pytest
from etils import epath

from s4jax.data.formats import icdar_lines
from s4jax.evaluation import metrics, results
from s4jax.evaluation.truth import Truth
from s4jax.geometry import boxes
from s4jax.geometry.shapes import Polygons
from s4jax.structures import Detections, Objects, Source, State

WORD, REGION = [0, 0, 20, 10], [50, 0, 90, 40]


def score_one(objects, found, threshold=0.0):
    truths = [Truth(Source("a.jpg"), 99, 99, objects)]
    values = metrics.evaluate("icdar15", truths, [found], ["text"], threshold).values
    return values["precision"], values["recall"]


def outlined(table, *quadrangles, **columns):
    points = np.array(quadrangles, np.float32).reshape(-1, 4, 2)
    return table.of(boxes.enclose(points), shapes=[Polygons((p,)) for p in points], **columns)


def test_published_scores(real_data, caplog):
    truths = []
    for path in epath.Path(real_data, "icdar2015/Challenge4_Test_Task4_GT").glob("*.txt"):
        _, corners, words = zip(*icdar_lines.read(path), strict=True)
        states = [State.IGNORE if word == "###" else State.POSITIVE for word in words]
        objects = outlined(Objects, *corners, states=states)
        truths.append(Truth(Source(f"{path.stem[3:]}.jpg"), 720, 1280, objects))
    found = results.read(real_data / "scores/icdar2015-east", truths, ["text"], [1])
    assert metrics.evaluate("icdar15", truths, found, ["text"]).values == pytest.approx(
        {"precision": 0.8466, "recall": 0.7732, "f": 0.8083, "threshold": 1}, abs=5e-5
    )
    assert "6 of 500 images have no file" in caplog.text


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([WORD, WORD], (0.5, 1)),
        ([[0, 0, 10, 10]], (0, 0)),
        ([[0, 0, 11, 10]], (1, 1)),
        ([WORD, [49, 0, 52, 5]], (1, 1)),
        ([WORD, [48, 0, 52, 5]], (0.5, 1)),
        ([WORD, [60, 5, 60, 5]], (0.5, 1)),
    ],
    ids=["twice", "half", "over half", "mostly ignored", "half ignored", "a point"],
)
def test_worked_cases(found, expected):
    objects = Objects.of([WORD, REGION], states=[State.POSITIVE, State.IGNORE])
    assert score_one(objects, Detections.of(found)) == expected


def test_crossing_words_with_one_box_do_not_match():
    falling, rising = [0, 5, 5, 0, 50, 45, 45, 50], [0, 45, 45, 0, 50, 5, 5, 50]
    assert score_one(outlined(Objects, falling), outlined(Detections, rising)) == (0, 0)


def test_a_bow_tie_is_its_two_triangles():
    bow_tie = [0, 0, 20, 10, 20, 0, 0, 10]
    assert score_one(outlined(Objects, bow_tie), outlined(Detections, bow_tie)) == (1, 1)
    assert score_one(Objects.of([WORD]), outlined(Detections, bow_tie)) == (0, 0)


def test_the_threshold_is_inclusive():
    assert score_one(Objects.of([WORD]), Detections.of([WORD], scores=0.7), 0.7) == (1, 1)


@pytest.mark.parametrize("seed", range(2))
def test_the_search_equals_matching_afresh_at_every_threshold(random_case, seed):
    truths, detections = random_case(seed, images=6)
    afresh = {
        float(cut): metrics.evaluate(
            "icdar15", truths, [found[found.scores >= cut] for found in detections], "abc", 0
        ).headline
        for cut in np.unique(np.concatenate([found.scores for found in detections]))
    }
    best = metrics.evaluate("icdar15", truths, detections, "abc")
    assert best.headline == max(afresh.values()) == afresh[best.values["threshold"]]
