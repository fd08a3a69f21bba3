"""The paper-size steps, lowered for accelerators that are not here, and what they might take.

    python -m benchmarks.pod

The times are estimates, from counted operations and Google's published figures for a TPU v5e.
"""

import json
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params
from jax.sharding import AbstractMesh, AxisType

from benchmarks import generated
from s4jax import config as configs
from s4jax import runtime
from s4jax.data.batches import Batches
from s4jax.data.dataset import from_examples
from s4jax.inference.predictor import compile_detector
from s4jax.models import initial
from s4jax.models.detector import Detector
from s4jax.models.model import Card, Model
from s4jax.models.variables import as_variables
from s4jax.training.methods import create_objective
from s4jax.training.step import initial_state, make_step

STEPS = {"train": "labels", "consistency": "s4od", "EMA": "online", "inference": None}
"""Each one's objective."""

_IMAGES = 2  # A device.
_CLASSES = tuple(map(str, range(80)))
_PEAK = 197e12  # Operations a second in bfloat16.
_LINK = 50e9  # Bytes a second one way: 400 GB/s is four links, both ways.
_SHARES = 0.35, 0.15  # Of the peak, which we guess that such a network reaches.
_LOOP_TURNS, _MOST_TURNS = 4, 8  # A packed loop ends with its last real RoI or pool image.


def absent_mesh(devices: int) -> AbstractMesh:
    return AbstractMesh((devices,), (runtime.AXIS,), (AxisType.Auto,))


def step(name: str, devices: int, images: int = _IMAGES) -> tuple[Any, tuple]:
    """Mask R-CNN R50-FPN at 800x1344 in bfloat16, and the shapes of its arguments."""
    changes = {"model.masks": True, "train.objective": STEPS[name] or "labels"}
    config = configs.load("objects_resnet50", changes | {"train.batch_size": images})
    return create_step(config, absent_mesh(devices), is_training=bool(STEPS[name]))


def create_step(config: configs.Config, mesh: Any, is_training: bool) -> tuple[Any, tuple]:
    """Returns the bfloat16 train or inference step of `config`, and abstract arguments for it.

    Each device of `mesh` gets `config.train.batch_size` images.
    """
    detector = Detector(config.model, len(_CLASSES), jax.numpy.bfloat16)
    weights = initial.weight_shapes(detector)
    teacher = Model(Card(config.model, _CLASSES, (), "coco"), {})
    data = from_examples("", generated.blotches("", 1), _CLASSES)
    objective = create_objective(config, teacher, [data, data])
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((mesh.size * len(x), *x.shape[1:]), x.dtype),
        Batches([data, data], config, objective.second_view)(0),
    )
    if not is_training:
        state = as_variables(weights), np.float32(0)
        return compile_detector(detector, mesh), (state, tuple(batch.view[:2]))
    state = jax.eval_shape(lambda given: initial_state(given, detector, config.train), weights)
    return make_step(detector, objective, config.train, mesh), (state, batch)


def count(jaxpr: Any) -> tuple[int, int]:
    """One TPU's operations in products and convolutions, and the bytes that it all-reduces."""
    flops = size = 0
    for equation, times in _equations(jaxpr, 1):
        shapes = [each.aval.shape for each in (*equation.invars, *equation.outvars)]
        match equation.primitive.name:
            case "dot_general":
                (summed, _), _ = equation.params["dimension_numbers"]
                flops += 2 * times * math.prod([*shapes[-1], *(shapes[0][i] for i in summed)])
            case "conv_general_dilated":
                outputs = shapes[1][equation.params["dimension_numbers"].rhs_spec[0]]
                zeros = math.prod(equation.params["lhs_dilation"])  # A stride's gradient has them.
                flops += 2 * times * math.prod(shapes[-1] + shapes[1]) // (outputs * zeros)
            case "psum":
                size += times * sum(x.aval.size * x.aval.dtype.itemsize for x in equation.invars)
    return flops, size


def estimate(flops: int, size: int, chips: int) -> dict[str, Any]:
    """The all-reduce overlaps nothing. It goes along both axes of the slice at once, and both
    ways only round a whole pod, whose edges are joined."""
    exchange = 2 * size * (1 - 1 / chips) / (_LINK * (4 if chips == 256 else 2))
    work = [_IMAGES * flops / (_PEAK * share) for share in _SHARES]
    return {
        "all-reduce ms": round(1e3 * exchange, 1),
        "step ms": [round(1e3 * (each + exchange)) for each in work],
        "img/s": [round(chips * _IMAGES / (each + exchange)) for each in work[::-1]],
        "scaling": [round(each / (each + exchange), 2) for each in work],
    }


def _equations(jaxpr: Any, times: int) -> Iterator[tuple[Any, int]]:
    for equation in jaxpr.eqns:
        yield equation, times
        inner, settings = list(jaxprs_in_params(equation.params)), equation.params
        if platforms := settings.get("branches_platforms"):
            inner = [inner[next(i for i, own in enumerate(platforms) if not own or "tpu" in own)]]
        turns = _LOOP_TURNS if equation.primitive.name == "while" else settings.get("length", 1)
        for each in inner:
            yield from _equations(each, times * turns)


if __name__ == "__main__":
    table = {}
    for name in STEPS:
        function, arguments = step(name, 16, _MOST_TURNS)
        flops, size = count(function.trace(*arguments).jaxpr)
        flops //= _MOST_TURNS
        table[name] = {"GFLOP an image": flops // 10**9, "MB reduced": size // 10**6}
        table[name] |= {f"v5e-{n}": estimate(flops, size, n) for n in (16, 32, 64, 128, 256)}
    print(json.dumps(table, indent=2))
