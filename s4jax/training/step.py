"""The one train step: data-parallel over any number of devices, with the same result on each."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import AbstractMesh, Mesh
from jaxtyping import Array, Int, PyTree

from s4jax import runtime
from s4jax.config import TrainConfig
from s4jax.models.backbones.factory import create_backbone
from s4jax.models.detector import Detector
from s4jax.models.model import Weights
from s4jax.models.variables import as_variables
from s4jax.structures.batch import Batch
from s4jax.training.objective import Objective
from s4jax.training.optimizer import Plan, optimizer

type Metrics = dict[str, Array]


class TrainState(NamedTuple):
    step: Int[Array, ""]
    plan: Plan
    trained: Weights
    frozen: Weights
    optimizer: optax.OptState
    average: Weights | None
    """A moving average of `trained`, if the config asks for one."""

    @property
    def weights(self) -> Weights:
        """The ones to predict with."""
        return {**self.frozen, **(self.average or self.trained)}


def initial_state(weights: Weights, detector: Detector, config: TrainConfig) -> TrainState:
    backbone = create_backbone(detector.config)
    frozen = {
        path: x
        for path, x in weights.items()
        if path.startswith("backbone/")
        and backbone.is_frozen(path.removeprefix("backbone/"), config.frozen_stages)
    }
    trained = {path: x for path, x in weights.items() if path not in frozen}
    average = {path: x.copy() for path, x in trained.items()} if config.average else None
    plan = Plan.of(config)
    # Made in NumPy, since JAX would compile a program for each shape of zeros.
    shapes = jax.eval_shape(optimizer(config, plan, backbone).init, trained)
    moments = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    return TrainState(jnp.int32(0), plan, trained, frozen, moments, average)


def make_step(
    detector: Detector, objective: Objective, config: TrainConfig, mesh: Mesh | AbstractMesh
) -> jax.stages.Wrapped:
    """`step(state, batch)` gives the next state, in the buffers of the last, and its metrics."""
    detector = detector.clone(drop_path=config.drop_path, remat=config.remat)

    def loss(
        trained: Weights, state: TrainState, batch: Batch, keys: Array
    ) -> tuple[Array, Metrics]:
        """This device's share of the global mean."""
        student = detector.bind(as_variables({**state.frozen, **trained}))
        teacher = detector.bind(as_variables(state.weights)) if state.average else None
        terms = objective(student, teacher, batch, keys, state.step / state.plan.steps)
        counts = runtime.total({name: term.samples for name, term in terms.items()})
        means = {name: term.total / jnp.maximum(counts[name], 1) for name, term in terms.items()}
        total = jnp.stack(list(means.values())).sum()
        return total, means | {"loss": total}

    def step(state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        # Keys follow an image's slot in the global batch, not the device that it lands on.
        images = len(batch.view.images)
        slots = jax.lax.axis_index(runtime.AXIS) * images + jnp.arange(images)
        key = jax.random.fold_in(jax.random.key(state.plan.seed), state.step)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, slots)

        def gradient(piece: tuple[Batch, Array]) -> tuple[Weights, Metrics]:
            return jax.grad(loss, has_aux=True)(state.trained, state, *piece)

        local = _mean_over_pieces(gradient, (batch, keys), config.accumulation)
        gradients, metrics = runtime.total(local)
        norm = optax.tree.norm(gradients)
        rule = optimizer(config, state.plan, create_backbone(detector.config))
        updated = _update(state, gradients, rule, config.average, objective.ramps_ema)
        state = optax.tree.where(jnp.isfinite(norm), updated, state)._replace(step=state.step + 1)
        return state, metrics | {"gradient_norm": norm}

    return runtime.compile_parallel(step, mesh, updates=True)


def _mean_over_pieces(function: Callable[[PyTree], PyTree], rows: PyTree, pieces: int) -> PyTree:
    """Gradient accumulation. Pieces interleave, so each holds the same images on any mesh."""
    if pieces == 1:
        return function(rows)
    rows = jax.tree.map(lambda x: x.reshape(len(x) // pieces, pieces, *x.shape[1:]), rows)

    def piece(i: Array | int) -> PyTree:
        return function(jax.tree.map(lambda x: x[:, i], rows))

    def add_piece(i: Array, total: PyTree) -> PyTree:
        return optax.tree.add_scale(total, 1 / pieces, piece(i))

    return jax.lax.fori_loop(0, pieces, add_piece, optax.tree.zeros_like(jax.eval_shape(piece, 0)))


def _update(
    state: TrainState,
    gradients: Weights,
    rule: optax.GradientTransformation,
    ema_fraction: float,
    ramps_ema: bool,
) -> TrainState:
    updates, moments = rule.update(gradients, state.optimizer, state.trained)
    trained = optax.apply_updates(state.trained, updates)
    state = state._replace(trained=trained, optimizer=moments)
    if state.average is None:
        return state
    window = jnp.maximum(ema_fraction * state.plan.steps, 1)
    window = jnp.clip(state.step / 4, 1, window) if ramps_ema else window
    return state._replace(average=optax.incremental_update(trained, state.average, 1 / window))
