"""Which of one image's anchors or RoIs are trained, and on which object."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from s4jax.geometry import boxes
from s4jax.structures import State
from s4jax.structures.batch import PADDING, Targets


class Matches(NamedTuple):
    """A candidate that is neither foreground nor background gets no loss."""

    objects: Int[Array, " candidates"]
    foreground: Bool[Array, " candidates"]
    background: Bool[Array, " candidates"]
    hardness: Float[Array, " candidates"]
    """2 for a hard negative's best candidates, 1 for its other close ones, else 0."""


class Samples(NamedTuple):
    """Foreground first, then background, then unused slots."""

    candidates: Int[Array, "*batch samples"]
    objects: Int[Array, "*batch samples"]
    foreground: Bool[Array, "*batch samples"]
    used: Bool[Array, "*batch samples"]

    def only(self, kept: Array) -> "Samples":
        return self._replace(foreground=self.foreground & kept, used=self.used & kept)


def match(
    candidates: Float[Array, "candidates 4"],
    targets: Targets,
    low: float,
    high: float,
    keep_best: bool,
    block: int | None = None,
) -> Matches:
    """Foreground from IoU `high` with a positive; background below `low`, unless on an ignore.

    A candidate is on an ignore if their IoU reaches `low` or, for a region, if that share of the
    candidate lies inside it. `keep_best` makes each positive's best candidates foreground too.
    `block` is how many objects are matched at a time, by default as many as suit the platform.
    """
    zeros = jnp.zeros(len(candidates))
    unmatched = Matches(zeros.astype(jnp.int32), zeros != 0, zeros == 0, zeros)
    rows = len(targets.states)

    def add_object(i: Array, carry: tuple[Matches, Array]) -> tuple[Matches, Array]:
        matches, highest = carry
        box, state = targets.boxes[i][None], targets.states[i]
        positive, ignore = state == State.POSITIVE, state == State.IGNORE
        iou, inside = boxes.iou(box, candidates)[0], boxes.coverage(candidates, box)[:, 0]
        # An object that touches no candidate would otherwise tie with all of them.
        best, close = (iou == iou.max()) & (iou > 0), iou >= high
        claims = positive & (close | (best & keep_best))
        spares = (positive | ignore) & (
            jnp.where(ignore & targets.is_region[i], inside, iou) >= low
        )
        hardness = (state == State.HARD_NEGATIVE) * jnp.where(best, 2.0, close)
        return Matches(
            objects=jnp.where(positive & (iou > highest), i, matches.objects),
            foreground=matches.foreground | claims,
            background=matches.background & ~claims & ~spares,
            hardness=jnp.maximum(matches.hardness, hardness),
        ), jnp.maximum(highest, positive * iou)

    def in_blocks(size: int) -> Matches:
        """Padding can far outnumber the objects, so the loop ends at the last real one."""
        count = jnp.where(targets.states != PADDING, jnp.arange(rows) + 1, 0).max()

        def add_block(turn: Array, carry: tuple[Matches, Array]) -> tuple[Matches, Array]:
            for i in range(size):  # Adding an object twice changes nothing.
                carry = add_object(jnp.minimum(turn * size + i, rows - 1), carry)
            return carry

        return jax.lax.fori_loop(0, -(-count // size), add_block, (unmatched, zeros))[0]

    if block:
        return in_blocks(block)
    # Each turn of a loop makes an accelerator wait, so there a turn does more.
    return jax.lax.platform_dependent(cpu=lambda: in_blocks(1), default=lambda: in_blocks(8))


def sample(key: PRNGKeyArray, matches: Matches, count: int, max_foreground: int) -> Samples:
    """Draws foreground at random, and fills up with background, hard negatives first."""
    luck = jax.random.uniform(key, matches.foreground.shape)

    def draw(eligible: Array, priority: Array, most: int) -> tuple[Array, Array]:
        _, drawn = jax.lax.top_k(jnp.where(eligible, priority, -1), min(most, len(luck)))
        return drawn, jnp.minimum(eligible.sum(), most)

    front, front_count = draw(matches.foreground, luck, max_foreground)
    back, back_count = draw(matches.background, luck + matches.hardness, count)
    slot = jnp.arange(count)
    foreground = slot < front_count
    chosen = jnp.where(
        foreground, front.take(slot, mode="clip"), back.take(slot - front_count, mode="clip")
    )
    return Samples(chosen, matches.objects[chosen], foreground, slot < front_count + back_count)
