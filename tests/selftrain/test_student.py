"""Which stages a student goes through, with stages that only record what they were given."""

import numpy as np
import pytest
from etils import epath

from s4jax import config as configs
from s4jax.models.model import Card, Model, load
from s4jax.selftrain import student
from s4jax.training import blend
from tests import toy

LABELLED, PSEUDO = toy.shapes("labelled", 2), toy.shapes("pseudo", 9)


@pytest.fixture
def stages(monkeypatch):
    def run(**settings):
        calls = []

        def train(config, labelled, workdir, pseudo=None, val=None, init=None):
            share = config.train.pseudo_share if pseudo else 0
            calls.append((workdir.name, config.train.total_steps, share, pseudo, val, init))
            return workdir.name

        monkeypatch.setattr(student, "train", train)
        overrides = {f"student.{name}": value for name, value in settings.items()}
        config = configs.load("demo", {"train.steps": 100, "student.length": 0.5} | overrides)
        result = student.train_student(config, "teacher", LABELLED, PSEUDO, epath.Path("r"), "val")
        assert result == "student"
        return calls

    return run


def test_joint_training_is_one_stage_from_the_teacher(stages):
    assert stages() == [("student", 50, 0.5, PSEUDO, "val", "teacher")]


def test_pre_training_sees_only_pseudo_labels_and_fine_tuning_none(stages):
    assert stages(fine_tuning=0.2, start="imagenet") == [
        ("pre-training", 50, 1.0, PSEUDO, None, None),
        ("student", 20, 0, None, "val", "pre-training"),
    ]


def test_no_later_stage_replays_an_earlier_one():
    config = configs.load("demo", {"train.seed": 5})
    rounds = [student.for_round(config, number) for number in (1, 2, 3)]
    stages = rounds + [student.continuation(each, 1) for each in rounds]
    assert len({each.train.seed for each in stages}) == 6


def test_a_limit_draws_the_same_distinct_images_each_time(stages):
    first, again = (stages(pseudo_images=4)[0][3] for _ in range(2))
    assert len({example.source for example in first}) == 4
    assert first.fingerprint == again.fingerprint


@pytest.mark.parametrize(("blended_score", "expected"), [(0.7, 7), (0.5, 8)])
def test_a_blend_with_the_teacher_is_kept_only_if_it_validates_better(
    tmp_path, monkeypatch, blended_score, expected
):
    config = configs.load("demo", {"student.blend": 0.25})

    def model(score, **weights):
        card = Card(config.model, ("a",), (1,), "coco", headline=score)
        return Model(card, {name: np.float32([value]) for name, value in weights.items()})

    def validate(blended, *arguments):
        return Model(model(blended_score).card, blended.weights), None

    monkeypatch.setattr(student, "train", lambda *arguments, **options: model(0.6, w=8, mask=1))
    monkeypatch.setattr(blend, "validate", validate)
    teacher = model(0.9, w=4, selector=3)
    student.train_student(config, teacher, LABELLED, PSEUDO, epath.Path(tmp_path), "val")
    assert load(tmp_path / "student/model").weights == {"w": expected, "mask": 1}
