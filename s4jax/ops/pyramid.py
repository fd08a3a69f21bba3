"""A feature pyramid held in one array, so that one gather can read from any level."""

from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

STRIDES = (4, 8, 16, 32, 64)
"""Of P2 to P6."""


@struct.dataclass
class Pyramid:
    cells: Float[Array, "batch cells channels"]
    """Level after level, row after row."""
    shapes: tuple[tuple[int, int], ...] = struct.field(pytree_node=False)
    """Each level's height and width."""

    @classmethod
    def of(cls, levels: Sequence[Float[Array, "batch _ _ channels"]]) -> Self:
        rows = [jax.lax.collapse(level, 1, 3) for level in levels]
        return cls(jnp.concatenate(rows, axis=1), tuple((x.shape[1], x.shape[2]) for x in levels))

    @property
    def starts(self) -> np.ndarray:
        """Each level's first cell."""
        return np.cumsum([0] + [height * width for height, width in self.shapes[:-1]])

    def levels(self) -> list[Float[Array, "batch _ _ channels"]]:
        parts = jnp.split(self.cells, self.starts[1:], axis=1)
        return [
            part.reshape(len(part), *shape, -1)
            for part, shape in zip(parts, self.shapes, strict=True)
        ]

    def layout(self, level: Int[Array, "*n"]) -> Int[Array, "3 *n"]:
        """The first cell, height and width of each given level."""
        return jnp.asarray([self.starts, *np.transpose(self.shapes)])[:, level]

    def patches(self, cell: Int[Array, "batch n"]) -> Float[Array, "batch n 3 3 channels"]:
        """What a zero-padded 3x3 convolution sees at each given cell."""
        cell = cell[..., None, None]
        start, height, width = self.layout((cell[..., None] >= self.starts[1:]).sum(axis=-1))
        step = np.arange(-1, 2)
        y = (cell - start) // width + step[:, None]
        x = (cell - start) % width + step
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        neighbours = jnp.where(inside, start + y * width + x, 0)
        return jax.vmap(lambda cells, at: cells[at])(self.cells, neighbours) * inside[..., None]
