"""A model as `jax.export` programs, which run wherever JAX does.

JAX compiles a program anew for each shape of input. So the network stands apart from the two
small programs that see the image itself, and is compiled once for images of every size.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from jaxtyping import Array, Int, UInt8

from s4jax import files, runtime
from s4jax.config import ModelConfig
from s4jax.geometry import boxes, canvas
from s4jax.inference import limits, resizing
from s4jax.models.detector import Detector
from s4jax.models.heads import MASK_SIDE
from s4jax.models.model import Model
from s4jax.models.variables import as_variables
from s4jax.ops.selection import Found
from s4jax.output_journal import open_output_directory

PLATFORMS = ("cpu", "cuda", "tpu")

_PREPARE, _DETECT, _PASTE, _ABOUT = "prepare.jax", "detect.jax", "paste.jax", "about.json"


def export(
    model: Model,
    out: epath.PathLike,
    *,
    threshold: float | None = None,
    precision: str = "float32",
) -> None:
    """Writes the programs to the new folder `out`, and last of all `about.json`.

    Args:
        threshold: The score threshold for all classes. By default each class has its own.
    """
    with (
        open_output_directory(epath.Path(out)) as output_directory,
        output_directory.stage_files(last=_ABOUT) as staging_directory,
    ):
        _write_programs(model, staging_directory, threshold, precision)


def _write_programs(model: Model, out: epath.Path, threshold: float | None, precision: str) -> None:
    card, thresholds = model.card, model.card.resolve_thresholds(threshold)

    def publish(name: str, function: Callable[..., Any], *inputs: Any) -> None:
        exported = jax.export.export(jax.jit(function), platforms=PLATFORMS)(*inputs)
        files.publish(out / name, bytes(exported.serialize()))

    image = jax.ShapeDtypeStruct(jax.export.symbolic_shape("height, width, 3"), np.uint8)
    first = functools.partial(prepare, config=card.config)
    second = functools.partial(_detect, model=model, thresholds=thresholds, precision=precision)
    publish(_PREPARE, first, image)
    publish(_DETECT, second, jax.eval_shape(first, np.zeros((1, 1, 3), np.uint8)))
    if card.config.masks:
        box, mask = np.zeros(4, np.float32), np.zeros((MASK_SIDE, MASK_SIDE), np.float32)
        publish(_PASTE, resizing.paste, image, box, mask)
    about = {
        "classes": card.classes,
        "category_ids": card.category_ids,
        "threshold": card.threshold_or(threshold),
        "class_thresholds": thresholds,
    }
    versions = {"precision": precision, "weights": model.fingerprint, "jax": jax.__version__}
    files.write_json(out / _ABOUT, about | versions)


def prepare(image: UInt8[Array, "height width 3"], config: ModelConfig) -> dict[str, Array]:
    """`Fitted`, on a square that holds every canvas. Only plain containers load without s4jax."""
    original = jnp.array(image.shape[:2], jnp.int32)
    size = resizing.fit_size(original, config.short_side, config.long_side)
    square = resizing.resize(image, size, max(map(max, _canvases(config))))
    return {"square": square, "size": size, "original_size": original}


def on_own_canvas(
    function: Callable[[Array], Any], square: Array, size: Int[Array, " 2"], config: ModelConfig
) -> Any:
    """Applies `function` to the part of the square that `canvas_for` would choose."""
    shapes = _canvases(config)
    branches = [lambda x, own=own: function(x[: own[0], : own[1]]) for own in shapes]
    return jax.lax.switch((size <= np.array(shapes)).all(axis=1).argmax(), branches, square)


def _canvases(config: ModelConfig) -> list[tuple[int, int]]:
    """Smallest first."""
    short, long = min(config.short_side, config.long_side), config.long_side
    wide = {canvas.canvas_for(short, width, short, long) for width in range(short, long + 1)}
    return sorted(wide | {(width, height) for height, width in wide}, key=sorted)


def _detect(
    prepared: dict[str, Array], model: Model, thresholds: tuple[float, ...], precision: str
) -> dict[str, Array]:
    card, size, original = model.card, prepared["size"], prepared["original_size"]
    min_score = min(thresholds)
    config = card.config_from(min_score)
    detector = Detector(config, len(card.classes), runtime.compute_dtype(precision))
    # Without the barrier XLA would work through the weights as constants, once for each canvas.
    variables = jax.lax.optimization_barrier(as_variables(model.detector_weights))

    def run(image: Array) -> Found:
        batch = detector.apply(variables, image[None], size[None].astype(jnp.float32), min_score)
        return jax.tree.map(lambda x: x[0], batch)

    found = on_own_canvas(run, prepared["square"], size, config)
    confident_count: Any = (found.real & (found.scores >= limits.CONFIDENT_SCORE)).sum()
    may_be_truncated: Any = limits.is_near_limits(confident_count, config)
    found = _apply_thresholds(found, thresholds)
    columns: dict[str, Any] = {
        "boxes": boxes.clip(found.boxes * jnp.tile((original / size)[::-1], 2), *original),
        "scores": found.scores,
        "classes": found.classes,
        "category_ids": jnp.array(card.category_ids, jnp.int32)[found.classes],
    } | ({"masks": found.masks} if config.masks else {})
    blanked = {name: jnp.where(found.real, x.T, 0).T for name, x in columns.items()}
    return blanked | {"count": found.real.sum(), "may_be_truncated": may_be_truncated}


def _apply_thresholds(detections: Found, thresholds: tuple[float, ...]) -> Found:
    """Invalidates the rows below their class's threshold, and moves the valid rows to the front."""
    valid = detections.real & (detections.scores >= jnp.array(thresholds)[detections.classes])
    order = jnp.argsort(~valid, stable=True)
    return jax.tree.map(lambda column: column[order], detections._replace(real=valid))
