"""A trained detector with all that using it takes, and its folder: safetensors plus JSON."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from typing import Any

import pydantic
from etils import epath

from s4jax import files, outputs
from s4jax.config import ModelConfig, SelectorConfig
from s4jax.errors import InputError
from s4jax.models import arrays

FORMAT_VERSION = 2
"""Version 2 added config fields, whose defaults describe every version 1 model."""
SELECTOR = "selector"
"""What the paths of a selective net's weights begin with."""
_DESCRIPTION = "model.json"
_WEIGHTS_NAME = re.compile(f"weights{arrays.NAME_SUFFIX_PATTERN}")

type Weights = Mapping[str, Any]
"""Arrays by path, such as `backbone/layer1.0/conv1/kernel`."""


@dataclasses.dataclass(frozen=True)
class Card:
    """Everything about a model but its weights."""

    config: ModelConfig
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]
    metric: str
    """The protocol that it is scored by, unless another is asked for."""
    threshold: float = 0.5
    """The score from which to trust a detection: the one with the best F on validation data."""
    step: int = 0
    """How many updates its last stage had made."""
    headline: float | None = None
    """The validation score under `metric` that models are ranked by; None if never validated."""
    class_thresholds: tuple[float, ...] = ()
    """Like `threshold`, for each class on its own; none if never validated."""
    selector: SelectorConfig | None = None
    """How its selective net was fitted, if it has one."""

    @property
    def thresholds(self) -> tuple[float, ...]:
        return self.class_thresholds or (self.threshold,) * len(self.classes)

    def threshold_or(self, given: float | None) -> float:
        return self.threshold if given is None else _score(given)

    def resolve_thresholds(self, override: float | None) -> tuple[float, ...]:
        """Returns each class's score threshold: `override` if given, else the validated one."""
        return self.thresholds if override is None else (_score(override),) * len(self.classes)

    def config_from(self, score: float) -> ModelConfig:
        """Its config, with `min_score` lowered if detections are wanted from below that."""
        return dataclasses.replace(self.config, min_score=min(self.config.min_score, _score(score)))


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    card: Card
    weights: Weights

    @property
    def detector_weights(self) -> Weights:
        return {path: x for path, x in self.weights.items() if not path.startswith(SELECTOR)}

    @functools.cached_property
    def fingerprint(self) -> str:
        return arrays.fingerprint(self.weights)

    def save(self, folder: epath.PathLike) -> None:
        """Replaces the model in `folder`. A killed job leaves the old one or the new one.

        Raises:
            InputError: `folder` contains a `model.json` that s4jax did not write.
        """
        folder = epath.Path(folder)
        outputs.require_owned_file(folder / _DESCRIPTION, _is_description)
        previous = files.read_json(folder / _DESCRIPTION)["weights"] if exists(folder) else None
        name = arrays.save(folder, "weights", self.weights).name
        description = {"format_version": FORMAT_VERSION, "weights": name}
        if previous != name or read_card(folder) != self.card:
            files.write_json(folder / _DESCRIPTION, description | dataclasses.asdict(self.card))

        def is_obsolete(path: epath.Path) -> bool:
            if path.name == name or not _WEIGHTS_NAME.fullmatch(path.name):
                return False
            # A killed save can leave weights that no description refers to.
            return path.name == previous or arrays.has_digest_in_name(path, path.read_bytes())

        if previous is not None:
            outputs.remove_owned_files(folder, is_obsolete)


def exists(folder: epath.PathLike) -> bool:
    return (epath.Path(folder) / _DESCRIPTION).exists()


def load(folder: epath.PathLike) -> Model:
    card, weights = _describe(epath.Path(folder))
    return Model(card, arrays.load(weights))


def read_card(folder: epath.PathLike) -> Card:
    return _describe(epath.Path(folder))[0]


def _is_description(path: epath.Path) -> bool:
    return outputs.has_json_keys(path, "format_version", "weights", "config", "category_ids")


def _score(value: float) -> float:
    if not 0 <= value <= 1:
        raise InputError(f"A score lies between 0 and 1, and {value} does not.")
    return value


def _describe(folder: epath.Path) -> tuple[Card, epath.Path]:
    if folder.is_file():
        raise InputError(
            f"{folder} is a file, and a model is a folder such as RUN/model. To make one from a "
            "torchvision checkpoint, run `s4jax convert CHECKPOINT --out=MODEL`."
        )
    if not exists(folder):
        raise InputError(f"{folder} holds no {_DESCRIPTION}. A run keeps its model in RUN/model.")
    description = files.read_json(folder / _DESCRIPTION)
    try:
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was saved by a newer s4jax. Upgrade to open it.")
        card = pydantic.TypeAdapter(Card).validate_python(description)
        return card, folder / description["weights"]
    except (KeyError, TypeError, pydantic.ValidationError) as error:
        raise InputError(f"{folder / _DESCRIPTION} does not describe a model: {error}") from error
