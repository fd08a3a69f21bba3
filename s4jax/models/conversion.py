"""From a checkpoint of torchvision's Faster or Mask R-CNN to a model."""

import logging
import re
from collections.abc import Mapping, Sequence

import numpy as np
from etils import epath

from s4jax import outputs
from s4jax.config import ModelConfig
from s4jax.errors import InputError
from s4jax.models import coco_classes, torch_file
from s4jax.models import model as models
from s4jax.models import torchvision_layout as layout
from s4jax.models.detector import Detector
from s4jax.models.initial import weight_shapes
from s4jax.models.model import Card, Model, Weights

_log = logging.getLogger(__name__)

_State = Mapping[str, np.ndarray]

_ONLY_IN_V2 = "roi_heads.box_head.0.0.weight"
_ONLY_IN_OLD_FILES = "rpn.head.conv.weight"


def convert(
    checkpoint: epath.PathLike,
    out: epath.PathLike,
    *,
    classes: Sequence[str] | None = None,
    epsilon: float | None = None,
) -> Model:
    """Saves `from_torchvision`'s model in `out`, unless another one is there."""
    model = from_torchvision(checkpoint, classes, epsilon)
    with outputs.lock_directory(epath.Path(out)):
        if not models.exists(out):
            model.save(out)
        elif (held := models.load(out)).card != model.card or held.fingerprint != model.fingerprint:
            raise InputError(f"{out} already holds another model. Choose a new folder.")
    return model


def from_torchvision(
    checkpoint: epath.PathLike, classes: Sequence[str] | None = None, epsilon: float | None = None
) -> Model:
    """A model that detects as the checkpoint does under torchvision's default settings.

    Args:
        classes: The names of its outputs, background left out. COCO's by default.
        epsilon: BatchNorm's, which no checkpoint records. By default 0 for what looks like the
            published COCO_V1 weights, and otherwise 1e-5, as torchvision has it.
    """
    path = epath.Path(checkpoint)
    stored = torch_file.read(path)
    state = {_respelt(name): x for name, x in stored.items() if "num_batches_tracked" not in name}
    try:
        config, count = _architecture(state), _size(state, "box_head/logits/kernel") - 1
        if epsilon is None:
            is_published = _ONLY_IN_OLD_FILES in stored and count == len(coco_classes.CLASSES)
            epsilon = 0.0 if is_published else layout.EPSILON
        names = _class_names(classes, count)
        weights = _weights(state, weight_shapes(Detector(config, count)), epsilon)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    _log.info("BatchNorm's epsilon is taken to be %g.", epsilon)
    return Model(Card(config, names, tuple(range(1, count + 1)), "coco"), weights)


def _respelt(name: str) -> str:
    """Release 0.13 wrapped these layers in blocks. The published files are older."""
    name = re.sub(r"(_blocks\.\d)\.(?=weight|bias)", r"\1.0.", name)
    name = re.sub(r"(rpn\.head\.conv)\.(?=weight|bias)", r"\1.0.0.", name)
    return re.sub(r"mask_fcn(\d+)", lambda number: f"{int(number[1]) - 1}.0", name)


def _architecture(state: _State) -> ModelConfig:
    if _ONLY_IN_V2 in state:
        raise InputError(
            "this is torchvision's v2 architecture, whose FPN and heads have other layers. Only "
            "v1 can be converted: fasterrcnn_resnet50_fpn or maskrcnn_resnet50_fpn."
        )

    def has(layer: str) -> bool:
        return any(name.startswith(layer) for name in state)

    masks, deep = has("roi_heads.mask_"), has("backbone.body.layer3.22.")
    return ModelConfig(
        depth=101 if deep else 50 if has("backbone.body.layer1.0.conv3.") else 18,
        width=_size(state, "backbone/conv1/kernel"),
        fpn_channels=_size(state, "fpn/lateral0/kernel"),
        box_head_width=_size(state, "box_head/fc1/kernel"),
        masks=masks,
        mask_channels=_size(state, "mask_head/conv0/kernel")
        if masks
        else ModelConfig.mask_channels,
        torchvision_geometry=True,
    )


def _size(state: _State, path: str) -> int:
    """How many outputs a layer has."""
    name = layout.name_of(path)
    if name not in state or not state[name].ndim or not state[name].size:
        raise InputError(f"it lacks {name}, so it is not torchvision's Faster or Mask R-CNN.")
    return len(state[name])


def _class_names(given: Sequence[str] | None, count: int) -> tuple[str, ...]:
    # COCO's unused outputs stay: they take part in the softmax, so scores would change without.
    names = coco_classes.CLASSES if given is None else tuple(given)
    if len(names) != count or len(set(names) - {""}) != count:
        raise InputError(
            f"it has {count} class(es) besides background. Give as many different names, in the "
            "order of its labels, with --classes=a,b"
        )
    return names


def _weights(state: _State, wanted: Weights, epsilon: float) -> Weights:
    blank = {path: np.zeros(x.shape, bool) for path, x in wanted.items()}
    needed = layout.state_dict(blank)
    for name in sorted({*state, *needed}):
        if name not in state:
            raise InputError(f"it lacks {name}.")
        if name not in needed:
            raise InputError(f"{name} has no place in Faster or Mask R-CNN.")
        if state[name].shape != needed[name].shape:
            raise InputError(f"{name} is {state[name].shape}, and must be {needed[name].shape}.")
    state = dict(state)
    for norm in (name.removesuffix(".running_var") for name in needed if "running_var" in name):
        with np.errstate(all="ignore"):
            state[f"{norm}.weight"], state[f"{norm}.bias"] = layout.folded(state, norm, epsilon)
    names = {path: layout.name_of(path) for path in wanted}
    if broken := [name for name in names.values() if not np.isfinite(state[name]).all()]:
        raise InputError(f"{broken[0]} gives values that are not finite.")
    return {path: layout.restored(path, state[names[path]], x.shape) for path, x in wanted.items()}
