"""Checks on what a training stage is given, made before any work starts."""

import dataclasses
import logging
from collections.abc import Sequence

import jax
import numpy as np

from s4jax import hosts, runtime
from s4jax.config import Config
from s4jax.data.dataset import Dataset
from s4jax.errors import InputError

_NEED_NO_LABELS = ("csd", "online")

_log = logging.getLogger(__name__)


def require_accelerator(config: Config) -> None:
    """Raises `InputError` if `config.needs_accelerator` is set and JAX found only a CPU."""
    if config.needs_accelerator and runtime.on_cpu():
        raise InputError(
            "This config is meant for a GPU or TPU, and JAX found only a CPU. Install JAX's "
            "accelerator build, use a _small preset, or pass --config.needs_accelerator=False."
        )


def check_devices(config: Config) -> None:
    require_accelerator(config)
    if jax.process_count() != hosts.count():
        raise InputError("This machine is one of a pod. Run on all, with --coordinator=auto.")
    train = config.train
    used = runtime.training_mesh(train.batch_size // train.accumulation).size
    devices = jax.device_count() if config.needs_accelerator else used
    if train.batch_size % (devices * train.accumulation):
        raise InputError(
            f"config.train.batch_size = {train.batch_size} must be a multiple of the {devices} "
            f"device(s) times config.train.accumulation = {train.accumulation}."
        )
    if used < jax.device_count() and not runtime.on_cpu():
        _log.warning("This batch size trains on only %d of %d devices.", used, jax.device_count())


def require_objects(dataset: Dataset) -> None:
    if not dataset.index["positives"].any():
        raise InputError(f"{dataset.name} has no labelled object that is not ignored.")


def check_method(config: Config, is_video: bool) -> None:
    """Refuses a miner and an objective that cannot make a student."""
    objective = config.train.objective
    if config.mining.miner == "none" and not is_video and objective not in _NEED_NO_LABELS:
        raise InputError(f"The objective {objective} needs labels, and the miner none gives none.")
    check_objective(config, starts_trained=config.student.start == "teacher")
    if objective.startswith("csd") and config.student.fine_tuning:
        raise InputError(f"The objective {objective} trains jointly: set student.fine_tuning=0.")


def check_objective(config: Config, starts_trained: bool) -> None:
    if config.augment.mixup and config.train.objective not in ("labels", "online"):
        raise InputError(
            f"train.objective={config.train.objective!r} compares two views of one image, so it "
            f"requires augment.mixup=0, got {config.augment.mixup}."
        )
    if config.train.objective == "online" and not (starts_trained and config.train.average):
        raise InputError(
            "The objective online needs a train.average above 0, and must start from a trained "
            "model with the same classes and heads. Else set --config.train.objective=labels."
        )


def can_teach(pseudo: Dataset, config: Config) -> bool:
    needed = 0 if config.train.objective in _NEED_NO_LABELS else 1
    return bool((pseudo.index["positives"] >= needed).any())


def without(dataset: Dataset, val: Dataset | None) -> Dataset:
    """Leaves out the validation images, whose scores would otherwise flatter the model."""
    if val is None:
        return dataset
    shared = np.isin(dataset.index["digest"], val.index["digest"])
    if not shared.any():
        return dataset
    if shared.all():
        raise InputError(f"Every image of {dataset.name} is also in the validation set {val.name}.")
    _log.warning(
        "Leaving out %d image(s) of %s that are also in %s: %s",
        shared.sum(),
        dataset.name,
        val.name,
        ", ".join(dataset.read(int(row)).source.file for row in np.flatnonzero(shared)),
    )
    return dataset.subset(np.flatnonzero(~shared))


def fit_to_data(config: Config, sources: Sequence[Dataset]) -> Config:
    """Makes room for the fullest image's objects, and drops a mask head that has no labels."""
    most = max(int(source.index["positives"].max()) for source in sources)
    masks = config.model.masks and any(source.index["shaped"].any() for source in sources)
    if masks != config.model.masks:
        _log.warning("The labels have no polygons or masks, so the model will give boxes only.")
    detections = max(config.model.max_detections, most)
    model = dataclasses.replace(config.model, max_detections=detections, masks=masks)
    return dataclasses.replace(config, model=model)
