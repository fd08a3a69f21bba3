"""Greedy non-maximum suppression with static shapes."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from s4jax.geometry.boxes import iou


def nms(
    boxes: Float[Array, "n 4"],
    scores: Float[Array, " n"],
    groups: Int[Array, " n"],
    threshold: float,
    keep: int,
    tile: int = 256,
) -> tuple[Int[Array, " keep"], Bool[Array, " keep"]]:
    """The best `keep` survivors' positions, best first, and which of those slots are filled.

    A box falls to a better survivor of its own group whose IoU with it is above `threshold`.
    Boxes scored -inf take no part. Tiles of boxes are settled in order of score, and the work
    stops once enough have survived.
    """
    ranked, order = lax.top_k(scores, len(scores))
    count = (ranked > -jnp.inf).sum()
    order = jnp.pad(order, (0, -len(order) % tile))
    rank = jnp.arange(tile)

    def overlaps(a: Array, b: Array) -> Array:
        return (iou(boxes[a], boxes[b]) > threshold) & (groups[a][:, None] == groups[b])

    def settle_tile(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        start, kept, filled = state
        here = lax.dynamic_slice_in_dim(order, start, tile)
        beaten = (overlaps(kept, here) & (jnp.arange(keep) < filled)[:, None]).any(axis=0)
        beats = overlaps(here, here) & (rank[:, None] < rank)
        alive = _survivors(beats, ~beaten & (start + rank < count))
        slot = jnp.where(alive, filled + alive.cumsum() - 1, keep)
        return start + tile, kept.at[slot].set(here, mode="drop"), filled + alive.sum()

    _, kept, filled = lax.while_loop(
        lambda state: (state[0] < count) & (state[2] < keep),
        settle_tile,
        (jnp.int32(0), jnp.zeros(keep, jnp.int32), jnp.int32(0)),
    )
    return kept, jnp.arange(keep) < filled


def _survivors(beats: Bool[Array, "n n"], entered: Bool[Array, " n"]) -> Bool[Array, " n"]:
    """The one set in which a box is alive exactly if no living box beats it.

    Only better boxes beat worse ones, so each pass fixes at least one more; a few usually do.
    """
    alive, _ = lax.while_loop(
        lambda pair: (pair[0] != pair[1]).any(),
        lambda pair: (entered & ~(beats & pair[0][:, None]).any(axis=0), pair[0]),
        (entered, jnp.zeros_like(entered)),
    )
    return alive
