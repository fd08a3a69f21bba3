"""Records, models and runs that commit 4fffbb6 stored still open, give the same results and resume.

generate_version_1.py describes the fixtures. If a test fails, fix the code, not the fixtures.
"""

import dataclasses
import json
import pathlib
import shutil

import jax
import numpy as np
import pytest
from faster_coco_eval.core import mask

from s4jax.cli.main import run
from s4jax.data.sources import open_data
from s4jax.models.model import load

FIXTURE_DIRECTORY = pathlib.Path(__file__).parent / "version_1"
SELECTOR_MODEL = "finished/round-1/selector"
STUDENT_STAGE = "round-1/unblended"

# These tolerances cover float32 rounding, which depends on the CPU's instruction set.
BOX_TOLERANCE_PIXELS = 0.02
PROBABILITY_TOLERANCE = 1e-3
MASK_TOLERANCE_PIXELS = 3
# L2 distance over all weights. Rounding alone gives up to 0.003, since it can change the sampled
# RoIs. A wrong seed gives 0.02, zeroed Adam momentum 0.05, and skipping the remaining steps 0.09.
MAX_WEIGHT_DISTANCE = 0.01


@pytest.fixture(scope="module", autouse=True)
def disable_xla_optimizations():
    """Compilation dominates these tests' duration, and the programs run only a few times."""
    previous = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", previous)


@pytest.fixture(autouse=True)
def copy_fixtures(tmp_path, monkeypatch):
    """Runs each test in its own copy of the fixtures, since commands write into a run."""
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "version_1"))


def run_selftrain(workdir):
    inputs = [f"--{name}=records/{name}" for name in ("labelled", "pool", "val")]
    assert run(["selftrain", "--config=config.py", *inputs, f"--workdir={workdir}"]) == 0


def read_json(path):
    return json.loads(pathlib.Path(path).read_text())


def read_files(directory, *patterns):
    """Returns the content of each file that matches a pattern. Every pattern must have a match."""
    contents = {}
    for pattern in patterns:
        paths = list(pathlib.Path(directory).glob(pattern))
        assert paths, pattern
        contents |= {path: path.read_bytes() for path in paths}
    return contents


def assert_fields_equal(actual, expected):
    """Compares the attributes of `actual` with the JSON value `expected`, recursively."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_fields_equal(getattr(actual, name), value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_fields_equal(actual_item, expected_item)
    else:
        np.testing.assert_equal(actual.hex() if isinstance(actual, bytes) else actual, expected)


def test_records_return_every_stored_field():
    dataset = open_data("records/all_fields")

    assert dataset.classes == ("disc", "triangle", "square")
    assert dataset.category_ids == (5, 7, 90)
    problems = [dataclasses.astuple(problem) for problem in dataset.problems]
    assert problems == [("skipped: corrupt image", "corrupt.jpg", 2)]
    assert_fields_equal(dataset, read_json("expected/examples.json"))


@pytest.mark.parametrize("directory", ["finished/teacher/model", SELECTOR_MODEL])
def test_model_keeps_its_metadata_and_fingerprint(directory):
    expected = read_json(f"{directory}/model.json")
    model = load(directory)

    assert expected.pop("weights") == f"weights-{model.fingerprint}.safetensors"
    del expected["format_version"]
    assert_fields_equal(model.card, expected)


def test_model_predicts_the_same_boxes_and_masks():
    flags = [f"--model={SELECTOR_MODEL}", "--threshold=0.05", "--out=predictions"]
    assert run(["predict", *flags, "records/pool"]) == 0

    detections = read_json("predictions/results.json")
    for actual, expected in zip(detections, read_json("expected/detections.json"), strict=True):
        for key in ("file_name", "category_id", "category_name"):
            assert actual[key] == expected[key]
        assert actual["bbox"] == pytest.approx(expected["bbox"], abs=BOX_TOLERANCE_PIXELS)
        assert actual["score"] == pytest.approx(expected["score"], abs=PROBABILITY_TOLERANCE)
        difference = mask.decode(actual["segmentation"]) != mask.decode(expected["segmentation"])
        assert difference.sum() <= MASK_TOLERANCE_PIXELS


def test_selective_net_returns_the_same_probabilities():
    flags = [f"--model={SELECTOR_MODEL}", "--pool=records/pool", "--cache=cache", "--out=mined"]
    assert run(["mine", "--config=config.py", *flags]) == 0

    expected_examples = open_data("finished/round-1/pseudo")
    assert len(expected_examples) == 2
    for actual, expected in zip(open_data("mined"), expected_examples, strict=True):
        assert actual.source == expected.source
        actual, expected = actual.objects, expected.objects
        np.testing.assert_array_equal(actual.classes, expected.classes)
        np.testing.assert_array_equal(actual.states, expected.states)
        np.testing.assert_allclose(actual.boxes, expected.boxes, atol=BOX_TOLERANCE_PIXELS)
        np.testing.assert_allclose(
            actual.selector, expected.selector, atol=PROBABILITY_TOLERANCE, equal_nan=False
        )


def test_report_renders_from_the_finished_run():
    assert run(["report", "finished", "--out=page.html"]) == 0

    page = pathlib.Path("page.html").read_text()
    for score in read_json("finished/scores.json")["scores"].values():
        assert f"{100 * score:.1f}" in page
    assert "data:image/svg+xml" in page
    safe_zone = read_json("finished/round-1/mining.json")["safe_zones"][0]
    disagreement = read_json("finished/round-1/student/validation.json")["disagreements"][0]
    for jpeg_base64, _ in safe_zone["pictures"] + disagreement["pictures"]:
        assert jpeg_base64 in page


def test_rerunning_the_finished_run_changes_no_model():
    patterns = "**/*.safetensors", "**/model.json", "**/events.out.tfevents.*"
    expected_files = read_files("finished", *patterns)
    expected_scores = read_json("finished/scores.json")

    run_selftrain("finished")

    assert read_files("finished", *patterns) == expected_files
    assert read_json("finished/scores.json").items() >= expected_scores.items()


def test_interrupted_run_resumes_from_its_checkpoint():
    # A restart from step 0 would reach the same weights, but would replace the stage's event file.
    completed_files = read_files(
        "interrupted",
        f"{STUDENT_STAGE}/tensorboard/*",
        "teacher/model/*",
        "round-1/selector/*",
        "round-1/pseudo/*",
    )

    run_selftrain("interrupted")

    for path, content in completed_files.items():
        assert path.read_bytes() == content, path
    actual, expected = (load(f"{x}/{STUDENT_STAGE}/model") for x in ("interrupted", "finished"))
    assert actual.card.step == 16
    assert actual.weights.keys() == expected.weights.keys()
    errors = [(actual.weights[name] - x).ravel() for name, x in expected.weights.items()]
    assert np.linalg.norm(np.concatenate(errors)) < MAX_WEIGHT_DISTANCE
    expected_scores = read_json("finished/scores.json")["scores"]
    assert read_json("interrupted/scores.json")["scores"] == pytest.approx(expected_scores)
