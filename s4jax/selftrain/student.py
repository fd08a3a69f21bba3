"""Training one student: on labels and pseudo-labels together, or on one and then the other."""

import dataclasses
import math
from typing import Any

import numpy as np
from etils import epath

from s4jax import hosts
from s4jax.config import Config
from s4jax.data.dataset import Dataset
from s4jax.models import model as models
from s4jax.models.model import Model
from s4jax.training.blend import best_blend
from s4jax.training.schedule import get_student_length
from s4jax.training.stage import train

_SEEDS_A_ROUND = 2
_DISTILLATION_PSEUDO_SHARE = 0.8


def train_student(
    config: Config,
    teacher: Model,
    labelled: Dataset,
    pseudo: Dataset,
    workdir: epath.Path,
    val: Dataset | None,
) -> Model:
    """Gives `workdir/student/model`."""
    if not config.student.blend or config.student.start != "teacher":
        return _train(config, teacher, labelled, pseudo, workdir / "student", val)
    student = _train(config, teacher, labelled, pseudo, workdir / "unblended", val)
    folder = workdir / "student/model"
    if not hosts.once(lambda: models.exists(folder)):
        best = best_blend(student, teacher, val, config)
        hosts.once(lambda: best.save(folder))
    return models.load(folder)


def _train(
    config: Config,
    teacher: Model,
    labelled: Dataset,
    pseudo: Dataset,
    folder: epath.Path,
    val: Dataset | None,
) -> Model:
    """The text paper's A+B or, with fine-tuning, its B→A."""
    student = config.student
    start = teacher if student.start == "teacher" else None
    pseudo = _at_most(student.pseudo_images, pseudo, config.train.seed)
    if not student.fine_tuning:
        joint = _stage(config, get_student_length(config, len(pseudo)))
        return train(joint, labelled, folder, pseudo=pseudo, val=val, init=start)
    pre_training = _stage(config, get_student_length(config, len(pseudo)), pseudo_share=1.0)
    start = train(pre_training, labelled, folder.parent / "pre-training", pseudo=pseudo, init=start)
    fine_tuning = continuation(config, student.fine_tuning)
    return train(fine_tuning, labelled, folder, val=val, init=start)


def configure_distillation(config: Config) -> Config:
    """Returns the config of a student that cannot start from its teacher's weights.

    It starts from a pretrained backbone, and its EMA is no teacher, so it trains on mined labels.
    """
    if config.student.start != "teacher":
        return config
    student = dataclasses.replace(
        config.student, start="imagenet", length=config.student.distillation_length, epochs=None
    )
    config = dataclasses.replace(config, student=student)
    if config.train.objective == "online":
        config = _with(config, objective="labels")
    return _with(config, pseudo_share=max(config.train.pseudo_share, _DISTILLATION_PSEUDO_SHARE))


def for_round(config: Config, number: int) -> Config:
    """Each round has a seed of its own, or it would be shown the last one's very crops."""
    return _with(config, seed=config.train.seed + _SEEDS_A_ROUND * (number - 1))


def continuation(config: Config, length: float) -> Config:
    """For a further stage on the teacher's own data, which must not replay its batches."""
    return _stage(config, length, seed=config.train.seed + 1)


def _stage(config: Config, length: float, **changes: Any) -> Config:
    """The config of a stage that is `length` times as long as the teacher's."""
    return _with(config, steps=math.ceil(length * config.train.total_steps), **changes)


def _with(config: Config, **changes: Any) -> Config:
    return dataclasses.replace(config, train=dataclasses.replace(config.train, **changes))


def _at_most(count: int | None, pseudo: Dataset, seed: int) -> Dataset:
    if count is None or count >= len(pseudo):
        return pseudo
    return pseudo.subset(np.random.default_rng(seed).choice(len(pseudo), count, replace=False))
