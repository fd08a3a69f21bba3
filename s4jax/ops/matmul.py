"""Matrix products whose gradients stay on XLA's fast path for CPUs.

That path cannot sum over the rows of its first operand, which is what a kernel's gradient does.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

_CHUNK_ROWS = 1024


@jax.jit  # Layers of one shape are traced once.
def apply_linear(x: Float[Array, "*n inputs"], kernel: Float[Array, "inputs outputs"]) -> Array:
    """Computes `x @ kernel` in the form with the fastest gradient on each platform."""
    return jax.lax.platform_dependent(x, kernel, cpu=project, default=jnp.matmul)


def transposed_product(
    a: Float[Array, "*batch rows m"], b: Float[Array, "*batch rows n"]
) -> Float[Array, "*batch m n"]:
    """`a.mT @ b`. The barriers keep XLA from folding the transposes into the product."""
    (rows, m), n = a.shape[-2:], b.shape[-1]
    if rows * n + m * n < rows * m:  # Fewer numbers to move.
        return jax.lax.optimization_barrier(transposed_product(b, a)).mT
    return jax.lax.optimization_barrier(a.mT) @ b


@jax.custom_vjp
def project(x: Float[Array, "*n inputs"], kernel: Float[Array, "inputs outputs"]) -> Array:
    """`x @ kernel`."""
    return x @ kernel


def _in_chunks(a: Float[Array, "rows m"], b: Float[Array, "rows n"]) -> Float[Array, "m n"]:
    """`transposed_product`, in a loop. XLA would otherwise compute the operands again inside the
    transposes, in an order that misses the cache at every number."""
    count = max(n for n in range(1, max(len(a) // _CHUNK_ROWS, 1) + 1) if len(a) % n == 0)
    if count == 1:
        return transposed_product(a, b)

    def add(total: Array, chunks: list[Array]) -> tuple[Array, None]:
        return total + transposed_product(*chunks), None

    chunks = [x.reshape(count, -1, x.shape[1]) for x in (a, b)]
    return jax.lax.scan(add, jnp.zeros((a.shape[1], b.shape[1]), a.dtype), chunks)[0]


def _backward(saved: tuple[Array, Array], upstream: Array) -> tuple[Array, Array]:
    x, kernel = saved
    rows = (jax.lax.collapse(each, 0, -1) for each in (x, upstream))
    return jnp.einsum("...o,io->...i", upstream, kernel), _in_chunks(*rows)


project.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _backward)
