import jax
import jax.numpy as jnp
import numpy as np
import pytest

from s4jax.ops.packing import map_packed, sum_packed


def loss(weights, inputs, labels):
    return (jnp.tanh(inputs @ weights) - labels) ** 2


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 1])
def test_packing_changes_no_value_and_no_gradient(rng, share):
    weights, inputs, labels = (rng.random(shape, np.float32) for shape in (3, (37, 3), 37))
    real = rng.random(37) < share

    def packed(weights, inputs):
        return 3 * sum_packed(loss, weights, inputs, labels, real)

    def plain(weights, inputs):
        return 3 * (loss(weights, inputs, labels) * real).sum()

    ours, expected = (
        jax.tree.leaves(jax.jit(jax.value_and_grad(each, (0, 1)))(weights, inputs))
        for each in (packed, plain)
    )
    for a, b in zip(ours, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(
        map_packed(jnp.exp, inputs, real), np.exp(inputs) * real[:, None], 1e-6
    )


def test_chunks_of_padding_are_never_run():
    calls = []

    def function(rows):
        jax.debug.callback(lambda: calls.append(1))
        return rows

    map_packed(function, jnp.ones(64), jnp.arange(64) % 7 == 0).block_until_ready()
    jax.effects_barrier()
    assert len(calls) == 2  # Ten real rows, in chunks of eight.
