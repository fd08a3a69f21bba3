"""Splits and filters the data of a self-training run, identically each time that it resumes."""

import dataclasses
import logging
from typing import Any

import numpy as np
from etils import epath

from s4jax.config import Config
from s4jax.data import holdout, pools
from s4jax.data.dataset import Dataset
from s4jax.data.sources import with_classes
from s4jax.models.model import Model
from s4jax.selftrain.promotion import PromotionRule
from s4jax.training import inputs, leak_check
from s4jax.training.schedule import resolve_length
from s4jax.training.stage import describe_job

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class PreparedRun:
    config: Config
    labelled: Dataset
    pool: pools.Pool
    val: Dataset | None
    promotion: PromotionRule
    job: dict[str, Any]
    """The content of the run's job file."""
    is_version_1: bool
    mined_frame_count: int
    """The number of video frames to mine. 0 in a version 1 run, which did not count them."""


def prepare_run(
    config: Config,
    labelled: Dataset,
    pool: pools.Pool,
    workdir: epath.Path,
    val: Dataset | None,
    teacher: Model | None,
) -> PreparedRun:
    """Holds out a validation set if needed, and excludes leaks. It writes nothing."""
    started_job = leak_check.read_started_job(workdir)
    is_version_1 = leak_check.is_version_1(started_job)
    if started_job and is_version_1 and not config.held_out:
        # The paper presets of version 1 had the default fraction.
        config = dataclasses.replace(config, held_out=started_job["config"].get("held_out", 0.0))
    if is_version_1 and teacher is not None and teacher.card.config.torchvision_geometry:
        # Version 1 took this field from a teacher of another architecture too.
        model = dataclasses.replace(config.model, torchvision_geometry=True)
        config = dataclasses.replace(config, model=model)
    is_held_out = val is None and teacher is None  # A given teacher may have learned every label.
    if is_held_out:
        hold_out = holdout.hold_out_version_1 if is_version_1 else holdout.hold_out
        labelled, val = hold_out(labelled, config.held_out)
        _log.info("Holding out %d labelled image(s) for validation.", len(val or ()))
    if val is None:
        _log.warning("With no validation set, nothing checks that a student beats its teacher.")
    else:
        inputs.require_objects(with_classes(val, labelled.classes))
    config = resolve_length(config, len(labelled))
    pool = _exclude_validation_images(pool, val)
    pool = pools.restore_stored_pool(pool, started_job.get("pool") if started_job else None)

    leaks = leak_check.check_leaks(config, labelled, pool, val, started_job)
    job = describe_job(config, labelled=labelled, pool=pool, val=val, teacher=teacher)
    return PreparedRun(
        config,
        leaks.filter_labelled(labelled),
        leaks.filter_pool(pool),
        val,
        PromotionRule(is_held_out, leaks.domain_auc, is_version_1),
        job | {leak_check.JOB_KEY: leaks.to_json()},
        is_version_1,
        leaks.mined_frame_count,
    )


def _exclude_validation_images(pool: pools.Pool, val: Dataset | None) -> pools.Pool:
    """Removes the still images that are identical to one in `val`. Clips alone are a valid pool."""
    if val is None or (images := pools.get_images(pool)) is None:
        return pool
    if (
        isinstance(pool, pools.Videos)
        and np.isin(images.index["digest"], val.index["digest"]).all()
    ):
        _log.warning("Excluding all still images of %s, which are also in %s.", pool.name, val.name)
        return dataclasses.replace(pool, images=None)
    return pools.replace_images(pool, inputs.without(images, val))
