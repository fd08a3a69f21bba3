"""The commands that put a model to use, and that bring one in from torchvision."""

import functools
from typing import Any

from absl.flags import DEFINE_bool, DEFINE_enum, DEFINE_float, DEFINE_integer, DEFINE_list

from s4jax.cli.command import MODEL, Command, Flag


def _one_of(*choices: str) -> functools.partial:
    return functools.partial(DEFINE_enum, enum_values=choices)


def _predict(given: Any) -> object:
    from s4jax.models.model import load
    from s4jax.selftrain.predict import predict

    options = {"format": given.format, "threshold": given.threshold, "tile": given.tile}
    outcome = predict(load(given.model), given.operands, given.out, drawings=given.draw, **options)
    return f"{given.out}: {outcome}"


def _export(given: Any) -> object:
    from s4jax.inference.export import PLATFORMS, export
    from s4jax.models.model import load

    export(load(given.model), given.out, threshold=given.threshold, precision=given.precision)
    return f"{given.out}: exported for {', '.join(PLATFORMS)}"


def _convert(given: Any) -> object:
    from s4jax.models.conversion import convert

    (checkpoint,) = given.operands
    card = convert(checkpoint, given.out, classes=given.classes, epsilon=given.epsilon).card
    kind = f"{'Mask' if card.config.masks else 'Faster'} R-CNN R{card.config.depth}-FPN"
    return f"{given.out}: {kind}, {len(card.classes)} classes"


_THRESHOLD = Flag(
    "threshold", "One score threshold, in place of the model's per-class ones.", DEFINE_float
)

PREDICT = Command(
    "predict",
    "Detect objects in images, videos, folders and data sets.",
    [
        MODEL,
        Flag("out", "A new folder for the results.", required=True),
        Flag("format", "coco (the default) or icdar.", _one_of("coco", "icdar"), "coco"),
        _THRESHOLD,
        Flag("tile", "Also look at overlapping tiles of this side, in pixels.", DEFINE_integer),
        Flag("draw", "Also write each image or video with its detections.", DEFINE_bool, False),
    ],
    _predict,
    operand="INPUT...",
)

EXPORT = Command(
    "export",
    "Write a model as programs that need only JAX.",
    [
        MODEL,
        Flag("out", "A new folder for the programs.", required=True),
        _THRESHOLD,
        Flag(
            "precision",
            "float32 (the default), or bfloat16 as `predict` uses on accelerators.",
            _one_of("float32", "bfloat16"),
            "float32",
        ),
    ],
    _export,
)

CONVERT = Command(
    "convert",
    "Make a model from a checkpoint of torchvision's Faster or Mask R-CNN.",
    [
        Flag("out", "The model's folder.", required=True),
        Flag(
            "classes", "Their names in order, without background; COCO's by default.", DEFINE_list
        ),
        Flag(
            "epsilon",
            "BatchNorm's. By default 0 for the COCO_V1 weights, and 1e-5 for others.",
            functools.partial(DEFINE_float, lower_bound=0),
        ),
    ],
    _convert,
    operand="CHECKPOINT",
)
