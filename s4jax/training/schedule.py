"""Stage lengths that follow the amount of data."""

import dataclasses

from s4jax.config import Config

_MIN_STUDENT_LENGTH = 0.25


def resolve_length(config: Config, image_count: int) -> Config:
    """Sets `train.images` from `train.epochs` over `image_count` images, unless it is set."""
    if config.train.images is not None:
        return config
    minimum, maximum = config.train.image_range
    images = min(max(round(config.train.epochs * image_count), minimum), maximum)
    return dataclasses.replace(config, train=dataclasses.replace(config.train, images=images))


def get_student_length(config: Config, pool_size: int) -> float:
    """Returns the length of the pseudo-label stage, relative to the teacher's stage."""
    student, train = config.student, config.train
    if student.epochs is None:
        return student.length
    images = student.epochs * pool_size / (1 if student.fine_tuning else train.pseudo_share)
    length = images / (train.total_steps * train.batch_size)
    return min(max(length, _MIN_STUDENT_LENGTH), student.length)
