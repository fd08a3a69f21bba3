"""The selective net's optimiser: three-way cross-entropy under a Gaussian prior."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array, PyTree

from s4jax.models.selector import DIRECT, Evidence, SelectiveNet

type Lessons = tuple[Evidence, np.ndarray]
"""The evidence on some boxes, and their groups."""

_LEAST_STEPS, _EPOCHS, _BATCH = 400, 2, 256
_RATE, _DIRECT_RATE = 4e-3, 10
_PRIORS = (1000.0, 100.0, 10.0)
_ADAM = optax.scale_by_adam()


class Fitting:
    """Learns from boxes that come in `chunks` parts and are then forgotten."""

    def __init__(self, net: SelectiveNet, prior: float, seed: int, chunks: int = 1) -> None:
        self._net, self._prior, self._seed, self._chunks, self._done = net, prior, seed, chunks, 0
        self._rng = np.random.default_rng(seed)
        self.params: PyTree = None
        self._moments: optax.OptState = None

    def learn(self, inputs: Evidence, wanted: np.ndarray) -> None:
        self._done += 1
        if not len(wanted):
            return
        if self.params is None:
            self.params = jax.jit(self._net.init)(jax.random.key(self._seed), inputs)["params"]
            self._moments = _ADAM.init(self.params)
        # The prior is shared between all boxes, so the layers count for more as the labels grow.
        penalties = np.array([self._prior, 1], np.float32) / (len(wanted) * self._chunks)
        steps = max(_LEAST_STEPS // self._chunks, _EPOCHS * len(wanted) // _BATCH, 1)
        for step, rows in enumerate(self._rng.integers(len(wanted), size=(steps, _BATCH))):
            batch = Evidence(*(column[rows] for column in inputs)), wanted[rows]
            rate = _RATE * (1 - (self._done - 1 + step / steps) / self._chunks)
            state = self.params, self._moments
            self.params, self._moments = _step(self._net, state, batch, rate, penalties)


def best_prior(net: SelectiveNet, halves: Sequence[Lessons], seed: int) -> float:
    """The prior under which each half, once learned, best predicts the other."""

    def error(prior: float) -> float:
        total = 0.0
        for learned, (inputs, wanted) in (halves, halves[::-1]):
            fitting = Fitting(net, prior, seed)
            fitting.learn(*learned)
            total += float(_entropy(net, fitting.params, (inputs, wanted))) * len(wanted)
        return total

    return min(_PRIORS, key=error) if all(len(wanted) for _, wanted in halves) else _PRIORS[0]


@functools.partial(jax.jit, static_argnums=0)
def _entropy(net: SelectiveNet, params: PyTree, batch: PyTree) -> Array:
    logits: Any = net.apply({"params": params}, batch[0])
    return optax.softmax_cross_entropy_with_integer_labels(logits, batch[1]).mean()


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _step(net: SelectiveNet, state: PyTree, batch: PyTree, rate: Array, penalties: Array) -> PyTree:
    params, moments = state

    def loss(params: PyTree) -> Array:
        towers = [params[name]["kernel"] for name in ("roi", "box", "logits") if name in params]
        squares = [optax.tree.norm(part, squared=True) for part in (towers, params[DIRECT])]
        return _entropy(net, params, batch) + (penalties * jax.numpy.stack(squares)).sum() / 2

    updates, moments = _ADAM.update(jax.grad(loss)(params), moments)
    rates = {name: rate * (_DIRECT_RATE if name == DIRECT else 1) for name in params}
    moved = {
        name: optax.tree.add_scale(params[name], -rates[name], updates[name]) for name in rates
    }
    return moved, moments
