"""Which example fills which slot of which step: closed forms, so no step depends on another."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from s4jax.data.dataset import Dataset


class Sampler:
    """Mixes one or two data sets, each in shuffled epochs, in batches of one orientation."""

    def __init__(
        self, sources: Sequence[Dataset], second_share: float, batch_size: int, seed: int
    ) -> None:
        self._second_share = second_share if len(sources) == 2 else 0.0
        self._batch_size, self._seed = batch_size, seed
        aspects = [source.index["height"] / source.index["width"] for source in sources]
        shares = (1 - self._second_share, self._second_share)[: len(sources)]
        self._upright_share = float(np.dot(shares, [(aspect > 1).mean() for aspect in aspects]))
        self._buckets = [_split(aspect, self._upright_share) for aspect in aspects]
        self._epoch = functools.lru_cache(maxsize=8)(self._shuffle)

    def is_upright(self, step: int) -> bool:
        return _interleave(step, self._upright_share)[0]

    def draw(self, step: int, slot: int) -> tuple[int, int]:
        """The data set and the position in it."""
        upright, turn = _interleave(step, self._upright_share)
        source, turn = _interleave(turn * self._batch_size + slot, self._second_share)
        epoch, place = divmod(turn, len(self._buckets[source][upright]))
        return int(source), int(self._epoch(source, upright, epoch)[place])

    def _shuffle(self, source: int, upright: bool, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, source, upright, epoch])
        return rng.permutation(self._buckets[source][upright])


def _interleave(turn: int, share: float) -> tuple[bool, int]:
    """Deals turns evenly to two sides, `share` of them to the second.

    Gives whether this turn is the second side's, and how many its side has had before.
    """
    before, after = math.floor(turn * share), math.floor((turn + 1) * share)
    return (True, before) if after > before else (False, turn - before)


def _split(aspects: np.ndarray, upright_share: float) -> tuple[np.ndarray, np.ndarray]:
    """The flatter and the more upright images.

    Cutting every data set at the same share, not at the square, draws all its images equally often.
    """
    order = np.argsort(aspects, kind="stable")
    flat, upright = np.split(order, [round(len(order) * (1 - upright_share))])
    return (flat, upright) if len(flat) and len(upright) else (order, order)
