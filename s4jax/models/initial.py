"""Initial weights for training: a pretrained backbone's, a trained model's, or random ones."""

import dataclasses
import functools
import logging
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from etils import epath
from flax import traverse_util

from s4jax.config import Config, ModelConfig
from s4jax.errors import InputError
from s4jax.models.backbones.factory import BACKBONES, create_backbone
from s4jax.models.detector import Detector
from s4jax.models.model import Model, Weights

_log = logging.getLogger(__name__)

_ARCHITECTURE_FIELDS: tuple[str, ...] = (
    "fpn_channels",
    "box_head_width",
    "class_agnostic_boxes",
    "anchor_sizes",
    "anchor_ratios",
)
_MASK_HEAD_FIELDS = ("mask_channels", "mask_layers")


@functools.cache
def weight_shapes(detector: Detector) -> Weights:
    return jax.eval_shape(functools.partial(_initialise, detector), 0)


def complete(given: Weights, detector: Detector, seed: int) -> Weights:
    """Adds random values for the weights that are not given."""
    if given.keys() >= weight_shapes(detector).keys():
        return given

    def missing(seed: int) -> Weights:
        return {path: x for path, x in _initialise(detector, seed).items() if path not in given}

    return {**given, **jax.device_get(jax.jit(missing)(seed))}


def resolve_backbone(config: Config) -> Config:
    """Makes the backbone's name, depth, width and pretrained weights explicit in `config`."""
    name, source = config.model.backbone_name, config.train.backbone
    fields = _get_backbone_fields(config.model)
    source = BACKBONES[name].repository if source == "auto" else source
    return dataclasses.replace(
        config,
        model=dataclasses.replace(config.model, **fields),
        train=dataclasses.replace(config.train, backbone=source),
    )


def get_architecture_differences(model: Model, config: ModelConfig) -> dict[str, Any]:
    """Returns the architecture fields in which `model` differs from `config`, with its values."""
    names = _ARCHITECTURE_FIELDS
    names += _MASK_HEAD_FIELDS if config.masks and model.card.config.masks else ()
    actual, requested = (
        _get_backbone_fields(each) | {name: getattr(each, name) for name in names}
        for each in (model.card.config, config)
    )
    return {name: value for name, value in actual.items() if value != requested[name]}


def inherit_architecture(model: Model | None, config: Config) -> Config:
    """Returns the resolved `config` with the architecture of the `model` to start from."""
    if model is None:
        return resolve_backbone(config)
    if differences := get_architecture_differences(model, config.model):
        _log.warning("The initial model's architecture replaces the config's: %s", differences)
    fields = differences | _get_backbone_fields(model.card.config)
    fields["torchvision_geometry"] = model.card.config.torchvision_geometry
    inherited = dataclasses.replace(config.model, **fields)
    return resolve_backbone(dataclasses.replace(config, model=inherited))


def load_backbone_weights(source: str, config: ModelConfig) -> Weights:
    """Loads pretrained weights for the backbone of `config`.

    Args:
        source: A Hugging Face repository or a safetensors file.
        config: Specifies the architecture that the weights must have.

    Returns:
        float32 arrays by their paths in the detector.
    """
    path = backbone_file(source)
    try:
        weights = create_backbone(config).convert_weights(safetensors.numpy.load(path.read_bytes()))
    except (KeyError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{source} does not contain weights for model.backbone={config.backbone_name!r}: "
            f"{error!r}. Set model.backbone to the file's architecture."
        ) from error
    weights = {f"backbone/{name}": np.ascontiguousarray(x, "f4") for name, x in weights.items()}
    shapes = weight_shapes(Detector(config, classes=1))
    expected = {name: x for name, x in shapes.items() if name.startswith("backbone/")}
    _require_same_shapes(weights, expected, source)
    return weights


def from_model(model: Model, detector: Detector, classes: tuple[str, ...]) -> Weights:
    """A trained detector's weights, except output layers that are for other classes."""
    fresh: tuple[str, ...] = ()
    if model.card.classes != classes:
        _log.info("The initial model has other classes: its output layers are replaced.")
        fresh += ("box_head/logits/", "mask_head/logits/")
        fresh += () if detector.config.class_agnostic_boxes else ("box_head/deltas/",)
    if detector.config.masks != model.card.config.masks:
        fresh += ("mask_head/",)
    taken, expected = (
        {path: x for path, x in weights.items() if not path.startswith(fresh)}
        for weights in (model.detector_weights, weight_shapes(detector))
    )
    _require_same_shapes(taken, expected, "The initial model")
    return taken


def backbone_file(source: str) -> epath.Path:
    """Downloads `source` unless it names a safetensors file."""
    if source.endswith(".safetensors"):
        return epath.Path(source)
    from s4jax import hub  # Slow to import, and offline hosts may lack a recent huggingface_hub.

    return hub.download_weights(source)


def _get_backbone_fields(config: ModelConfig) -> dict[str, Any]:
    name = config.backbone_name
    depth = int(name.removeprefix("resnet")) if name.startswith("resnet") else None
    return {"backbone": name, "depth": depth, "width": create_backbone(config).width}


def _initialise(detector: Detector, seed: int) -> Weights:
    images, sizes = np.zeros((1, 64, 64, 3), np.uint8), np.full((1, 2), 64, np.float32)
    # The default generator takes several times as long to compile.
    variables = detector.init(jax.random.key(seed, impl="unsafe_rbg"), images, sizes)
    return traverse_util.flatten_dict(variables["params"], sep="/")


def _require_same_shapes(given: Weights, wanted: Weights, source: str) -> None:
    for path in sorted({*given, *wanted}):
        has, needs = (side[path].shape if path in side else "absent" for side in (given, wanted))
        if has != needs:
            raise InputError(
                f"{source} does not fit config.model: {path} is {has} there and {needs} here."
            )
