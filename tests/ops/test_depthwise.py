import functools

import jax
import numpy as np

from s4jax.ops.convolution import direct
from s4jax.ops.depthwise import convolve_depthwise


def test_values_and_gradients_match_the_native_convolution():
    rng = np.random.default_rng(0)
    x, cotangent = rng.normal(size=(2, 2, 5, 9, 3)).astype("f4")
    kernel = rng.normal(size=(7, 7, 1, 3)).astype("f4")

    @functools.partial(jax.jit, static_argnums=0)
    def differentiate(function, x, kernel):
        output, pullback = jax.vjp(function, x, kernel)
        return output, *pullback(cotangent)

    functions = convolve_depthwise, functools.partial(direct, stride=1)
    for actual, expected in zip(*(differentiate(f, x, kernel) for f in functions), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
