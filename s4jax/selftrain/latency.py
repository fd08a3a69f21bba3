"""Latency of a teacher and a student with different architectures, for the report."""

import dataclasses
import statistics
import timeit
from collections.abc import Mapping

import jax
import pydantic
from etils import epath

from s4jax import files, hosts, runtime
from s4jax.config import Config
from s4jax.data import images
from s4jax.data.dataset import Dataset
from s4jax.inference.predictor import Predictor
from s4jax.models.model import Model
from s4jax.report.findings import ModelProfile

_FILE_NAME = "latency.json"
_REPEAT_COUNT = 7


def store_profiles(
    models: Mapping[str, Model], data: Dataset, config: Config, workdir: epath.Path
) -> None:
    """Times each of `models` on the first image of `data`, unless `workdir` has the result."""

    def profile_model(model: Model) -> ModelProfile:
        device, pixels = jax.local_devices()[0], images.decode(data.read(0).image)
        predictor = Predictor(model, config.precision, batch_size=1, mesh=runtime.mesh([device]))
        seconds = timeit.repeat(lambda: list(predictor([pixels])), number=1, repeat=_REPEAT_COUNT)
        return ModelProfile(
            backbone=model.card.config.backbone_name,
            parameter_count=sum(x.size for x in model.detector_weights.values()),
            latency_seconds=statistics.median(seconds),
            device=device.device_kind,
        )

    def store() -> None:
        if not (workdir / _FILE_NAME).exists():
            profiles = {name: dataclasses.asdict(profile_model(x)) for name, x in models.items()}
            files.write_json(workdir / _FILE_NAME, profiles)

    hosts.once(store)


def read_profiles(workdir: epath.Path) -> dict[str, ModelProfile]:
    """Returns the stored profiles by model name, the teacher's first."""
    stored = files.read_json(workdir / _FILE_NAME) if (workdir / _FILE_NAME).exists() else {}
    return pydantic.TypeAdapter(dict[str, ModelProfile]).validate_python(stored)
