"""Multi-head self-attention over a grid of tokens, globally or in windows."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float


@functools.partial(jax.jit, static_argnums=(1, 2, 3))  # Blocks of one shape are traced once.
def attend_in_windows(
    qkv: Float[Array, "batch tokens three_widths"],
    head_count: int,
    grid_shape: tuple[int, int],
    window_size: int,
) -> Float[Array, "batch tokens width"]:
    """Computes self-attention within the fewest equal windows that cover a grid.

    Args:
        qkv: Queries, keys and values, concatenated. The last tokens are the grid in row-major
            order. Any before them (class and register tokens) take part in every window, and
            their outputs are averaged over the windows.
        head_count: The number of attention heads.
        grid_shape: The grid's rows and columns.
        window_size: The largest side of a window, in tokens.
    """
    if max(grid_shape) <= window_size:
        return _attend(qkv, head_count)
    batch_size, token_count, _ = qkv.shape
    prefix_length = token_count - math.prod(grid_shape)
    grid_indices = _partition_grid(grid_shape, window_size)
    prefix_indices = np.tile(np.arange(prefix_length), (len(grid_indices), 1))
    indices = np.hstack([prefix_indices, prefix_length + grid_indices])
    valid = indices < token_count

    windows = jax.lax.collapse(qkv[:, indices.clip(max=token_count - 1)], 0, 2)
    key_mask = None if valid.all() else np.tile(valid, (batch_size, 1))
    outputs = _attend(windows, head_count, key_mask).reshape(batch_size, *indices.shape, -1)
    grid_order = np.argsort(grid_indices, axis=None)[: math.prod(grid_shape)]
    grid = jax.lax.collapse(outputs[:, :, prefix_length:], 1, 3)[:, grid_order]
    return jnp.concatenate([outputs[:, :, :prefix_length].mean(axis=1), grid], axis=1)


def _partition_grid(grid_shape: tuple[int, int], window_size: int) -> np.ndarray:
    """Returns each window's row-major token indices, padded with the grid's token count."""
    shape = np.array(grid_shape)
    counts = -(-shape // window_size)
    sides = -(-shape // counts)
    padding = [(0, extra) for extra in counts * sides - shape]
    indices = np.pad(np.arange(shape.prod()).reshape(shape), padding, constant_values=shape.prod())
    windows = indices.reshape(counts[0], sides[0], counts[1], sides[1]).swapaxes(1, 2)
    return windows.reshape(counts.prod(), sides.prod())


def _attend(
    qkv: Float[Array, "batch tokens _"],
    head_count: int,
    key_mask: Bool[np.ndarray, "batch tokens"] | None = None,
) -> Float[Array, "batch tokens width"]:
    """On a CPU this is twice as fast as `jax.nn.dot_product_attention`."""
    batch_size, token_count, _ = qkv.shape
    query, key, value = qkv.reshape(*qkv.shape[:2], 3, head_count, -1).transpose(2, 0, 3, 1, 4)
    # The barrier keeps the transposes out of the products, which then take XLA's fast path.
    query, key, value = jax.lax.optimization_barrier((query * key.shape[-1] ** -0.5, key, value))
    logits = jnp.einsum("bhqd,bhkd->bhqk", query, key, preferred_element_type=jnp.float32)
    if key_mask is not None:
        logits = jnp.where(key_mask[:, None, None], logits, -jnp.inf)
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
    outputs = (weights.astype(qkv.dtype) @ value) / weights.sum(axis=-1, keepdims=True)
    return outputs.astype(qkv.dtype).swapaxes(1, 2).reshape(batch_size, token_count, -1)
