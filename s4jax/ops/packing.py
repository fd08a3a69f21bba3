"""Costly work on the real rows of a padded array, without paying for the padding.

The real rows move to the front, and a loop visits only the chunks that hold any.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

_CHUNKS = 8  # More would waste less on the last one, but keep an accelerator less busy.


def map_packed(
    function: Callable[[PyTree], PyTree], rows: PyTree, real: Bool[Array, " rows"]
) -> PyTree:
    """`function(rows)` on the real rows, and zero on the others. Not differentiable."""
    chunks, count = _pack(real)
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, rows))

    def visit(i: Array, results: PyTree) -> PyTree:
        new = function(_take(rows, chunks[i]))
        return jax.tree.map(lambda x, y: x.at[chunks[i]].set(y, mode="drop"), results, new)

    return jax.lax.fori_loop(0, count, visit, zeros)


def sum_packed(
    loss: Callable[[PyTree, Array, PyTree], Float[Array, " chunk"]],
    params: PyTree,
    inputs: Array,
    labels: PyTree,
    real: Bool[Array, " rows"],
) -> Float[Array, ""]:
    """The sum of `loss(params, inputs, labels)` over the real rows.

    Differentiable in `params` and `inputs`. A loop of unknown length cannot be run backwards, so
    each chunk's gradient is taken on the way forwards.
    """
    return _sum(loss, params, inputs, labels, *_pack(real))


def _pack(real: Array) -> tuple[Int[Array, "chunks chunk"], Int[Array, ""]]:
    """The real rows' positions, padded with one past the end, and how many chunks they fill."""
    chunk = -(-len(real) // _CHUNKS)
    (positions,) = jnp.nonzero(real, size=_CHUNKS * chunk, fill_value=len(real))
    return positions.reshape(-1, chunk), (real.sum() + chunk - 1) // chunk


def _take(rows: PyTree, positions: Array) -> PyTree:
    return jax.tree.map(lambda column: jnp.take(column, positions, axis=0, mode="clip"), rows)


def _sum_and_gradient(
    loss: Callable, params: PyTree, inputs: Array, labels: PyTree, chunks: Array, count: Array
) -> tuple[Array, tuple[PyTree, Array]]:
    def visit(i: Array, totals: tuple) -> tuple:
        total, (params_total, inputs_total) = totals
        at = chunks[i]
        value, (for_params, for_inputs) = jax.value_and_grad(
            lambda p, x: loss(p, x, _take(labels, at)).sum(where=at < len(inputs)), argnums=(0, 1)
        )(params, _take(inputs, at))
        return total + value, (
            jax.tree.map(jnp.add, params_total, for_params),
            inputs_total.at[at].set(for_inputs, mode="drop"),
        )

    zeros = jnp.float32(0), jax.tree.map(jnp.zeros_like, (params, inputs))
    return jax.lax.fori_loop(0, count, visit, zeros)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _sum(loss: Callable, *arguments: PyTree) -> Array:
    return _sum_and_gradient(loss, *arguments)[0]


def _scale_gradient(loss: Callable, gradient: tuple[PyTree, Array], upstream: Array) -> tuple:
    return *jax.tree.map(lambda g: (g * upstream).astype(g.dtype), gradient), None, None, None


_sum.defvjp(_sum_and_gradient, _scale_gradient)
