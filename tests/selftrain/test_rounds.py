"""The order of stages and the promotion rule, with stages that only report a score."""

import dataclasses
import json

import numpy as np
import pytest

from s4jax import config as configs
from s4jax.data import images
from s4jax.data.dataset import from_examples
from s4jax.data.sources import join
from s4jax.errors import InputError
from s4jax.evaluation.truth import truths
from s4jax.models.model import Card, Model, load
from s4jax.selftrain import rounds
from s4jax.structures import Detections, Objects
from s4jax.training import validation
from tests import toy

CONFIG = configs.load("demo", {"train.batch_size": 8})
LABELLED = toy.shapes("a", 30)


@pytest.fixture(autouse=True)
def skip_duration_estimate(monkeypatch):
    """The estimate compiles a detector, which these tests do not otherwise need."""
    monkeypatch.setattr(rounds, "log_self_training_duration", lambda *arguments: None)


@pytest.fixture(autouse=True)
def detected(monkeypatch):
    """A model finds every object, unless its one weight is 0. Lists those that were run."""
    weights = []

    def detect(model, data, precision):
        weights.append(model.weights["w"].item())
        labels = [each.objects[: 99 if weights[-1] else 0] for each in data]
        return truths(data), [Detections.of(each.boxes, each.classes) for each in labels]

    monkeypatch.setattr(validation, "detect", detect)
    return weights


@pytest.mark.parametrize(
    ("scores", "best"),
    [
        ([0.5, 0.4], "teacher"),
        ([0.5, 0.5], "teacher"),
        ([0.5, 0.6, 0.55], "round-1/student"),
        ([0.5, 0.6, 0.7, 0.8], "round-3/student"),
    ],
)
def test_rounds_stop_at_the_first_student_that_is_no_better(
    tmp_path, monkeypatch, detected, scores, best
):
    config = configs.load("demo", {"rounds": 3, "train.batch_size": 8})
    labelled, pool, val = toy.shapes("a", 2), toy.shapes("b", 4), toy.shapes("b", 1)
    upcoming, teachers = iter(scores), []

    def train(*arguments, **options):
        card = Card(config.model, labelled.classes, (1, 2, 3), "coco", headline=next(upcoming))
        return Model(card, {"w": np.float32([card.headline])})

    def mine(config, teacher, pool, out):
        assert len(pool) == 3  # Less the validation image.
        teachers.append(teacher.card.headline)
        return labelled

    monkeypatch.setattr(rounds, "train", train)
    monkeypatch.setattr(rounds, "train_student", train)
    monkeypatch.setattr(rounds, "mine", mine)
    outcome = rounds.selftrain(config, labelled, pool, tmp_path, val=val)
    assert (list(outcome.scores.values()), outcome.best) == (scores, best)
    assert teachers == scores[:-1]
    assert detected == pytest.approx(scores)
    assert load(tmp_path / "model").card.headline == max(scores)


@pytest.fixture
def run_without_val(tmp_path, monkeypatch):
    """Returns a function that self-trains a student of 40% and a teacher of 43% on a hold-out."""

    def run(pool, student_weight=1, config=CONFIG, **options):
        teacher, student = create_model(0.43, 1), create_model(0.40, student_weight)
        inputs = {}

        def train(config, labelled, workdir, val):
            inputs.update(labelled=labelled, val=val)
            return teacher

        def mine(config, teacher, pool, out):
            inputs.update(pool=pool)
            return options.get("pseudo", LABELLED)

        monkeypatch.setattr(rounds, "train", train)
        monkeypatch.setattr(rounds, "train_student", lambda *arguments: student)
        monkeypatch.setattr(rounds, "mine", mine)
        outcome = rounds.selftrain(config, LABELLED, pool, tmp_path, teacher=options.get("teacher"))
        return outcome, inputs

    return run


def create_model(score, weight, config=CONFIG.model):
    card = Card(config, LABELLED.classes, (1, 2, 3), "coco", headline=score)
    return Model(card, {"w": np.float32([weight])})


def darken_images(dataset):
    examples = (
        dataclasses.replace(x, image=images.encode(images.decode(x.image) // 2)) for x in dataset
    )
    return from_examples("dark", examples, dataset.classes)


@pytest.mark.parametrize(
    ("is_dark", "student_weight", "best", "reason"),
    [
        (False, 1, "teacher", "The pool resembles them"),
        (True, 1, "round-1/student", "The pool is from another domain"),
        (True, 0, "teacher", "the student is significantly worse"),
    ],
)
def test_lower_scoring_student_is_kept_only_for_another_domain_and_the_reason_is_stated(
    run_without_val, tmp_path, is_dark, student_weight, best, reason
):
    pool = toy.shapes("b", 24)
    outcome, _ = run_without_val(darken_images(pool) if is_dark else pool, student_weight)
    assert outcome.best == best
    assert "scores 40.0 against its teacher's 43.0" in str(outcome)
    assert reason in str(outcome)
    assert reason in (tmp_path / "report.html").read_text()


def test_labelled_images_leave_the_pool_also_when_the_run_resumes(run_without_val):
    pool = join([toy.shapes("b", 2), LABELLED])
    for _ in range(2):
        _, inputs = run_without_val(pool)
        assert [example.source.file for example in inputs["pool"]] == ["b-0.jpg", "b-1.jpg"]


@pytest.mark.parametrize("held_out", [0.2, 0.0])
def test_version_1_run_without_val_resumes_with_its_split_pool_and_promotion_rule(
    run_without_val, tmp_path, held_out
):
    pool = join([toy.shapes("b", 2), LABELLED])
    # Version 1 held out the images with the lowest hashes, and removed only those from the pool.
    val_rows = np.sort(np.argsort(LABELLED.index["digest"])[:6])
    expected = {
        "labelled": LABELLED.subset(np.delete(np.arange(30), val_rows)).fingerprint,
        "pool": pool.subset(np.delete(np.arange(32), 2 + val_rows)).fingerprint,
        "val": LABELLED.subset(val_rows).fingerprint,
    }
    config = {"held_out": 0.2, "metric": CONFIG.metric}
    job = {"format_version": 1, "config": config, "teacher": None, **expected}
    (tmp_path / "job.json").write_text(json.dumps(job))
    (tmp_path / "teacher").mkdir()
    (tmp_path / "teacher/done").touch()

    outcome, inputs = run_without_val(pool, config=dataclasses.replace(CONFIG, held_out=held_out))

    assert {name: dataset.fingerprint for name, dataset in inputs.items()} == expected
    assert outcome.best == "round-1/student"


@pytest.mark.parametrize(
    ("objective", "miner", "message"),
    [
        ("labels", "threshold", "no positive label in b, so it cannot be distilled"),
        ("online", "threshold", "no positive label in b, so it cannot be distilled"),
        ("online", "none", "mining.miner='none' produces none"),
        ("csd", "none", "mining.miner='none' produces none"),
    ],
)
def test_distillation_without_mined_labels_fails_and_saves_no_model(
    run_without_val, tmp_path, objective, miner, message
):
    overrides = {"train.objective": objective, "mining.miner": miner, "train.average": 0.1}
    config = configs.load("demo", overrides | {"train.batch_size": 8})
    teacher = create_model(0.5, 1, dataclasses.replace(CONFIG.model, fpn_channels=64))
    background = dataclasses.replace(LABELLED.read(0), objects=Objects.of())
    pseudo = from_examples("mined", [background], LABELLED.classes)
    with pytest.raises(InputError, match=message):
        run_without_val(toy.shapes("b", 2), config=config, teacher=teacher, pseudo=pseudo)
    assert not (tmp_path / "model").exists()


def test_version_1_run_resumes_and_keeps_a_better_teacher_of_another_architecture(
    tmp_path, monkeypatch
):
    overrides = {"train.batch_size": 8, "student.start": "imagenet", "metric": "coco"}
    config = configs.load("demo", overrides)
    architecture = dataclasses.replace(CONFIG.model, fpn_channels=64, torchvision_geometry=True)
    teacher, pool, val = create_model(0.5, 1, architecture), toy.shapes("b", 2), toy.shapes("c", 2)
    inputs = {"labelled": LABELLED, "pool": pool, "val": val, "teacher": teacher}
    job = {name: value.fingerprint for name, value in inputs.items()}
    job["config"] = {"metric": "coco", "model": {"torchvision_geometry": True}}
    (tmp_path / "job.json").write_text(json.dumps({"format_version": 1, **job}))
    (tmp_path / "teacher").mkdir()
    (tmp_path / "teacher/done").touch()
    monkeypatch.setattr(rounds, "train_student", lambda *arguments: create_model(0.1, 0))
    monkeypatch.setattr(rounds, "mine", lambda *arguments: LABELLED)

    assert rounds.selftrain(config, workdir=tmp_path, **inputs).best == "teacher"
