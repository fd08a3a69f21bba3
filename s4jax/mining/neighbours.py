"""Exact nearest neighbours in a pool that goes by in blocks."""

import numpy as np
from jaxtyping import Float, Int


class Neighbours:
    """The `depth` rows so far that have the largest dot product with each query."""

    def __init__(self, queries: Float[np.ndarray, "queries channels"], depth: int) -> None:
        self._queries = queries.astype(np.float32)
        self._scores = np.full((len(queries), depth), -np.inf, np.float32)
        self._rows = np.full((len(queries), depth), -1)

    def add(self, vectors: Float[np.ndarray, "n channels"], rows: Int[np.ndarray, " n"]) -> None:
        scores = self._queries @ vectors.astype(np.float32).T
        # Late in a large pool, a block changes few queries' lists.
        changed = np.flatnonzero(scores.max(axis=1, initial=-np.inf) > self._scores.min(axis=1))
        scores = np.hstack([self._scores[changed], scores[changed]])
        rows = np.hstack([self._rows[changed], np.tile(rows, (len(changed), 1))])
        best = np.argpartition(-scores, self._rows.shape[1] - 1, axis=1)[:, : self._rows.shape[1]]
        self._scores[changed] = np.take_along_axis(scores, best, axis=1)
        self._rows[changed] = np.take_along_axis(rows, best, axis=1)

    def shortlists(self) -> list[np.ndarray]:
        """Each query's rows, nearest first."""
        ranked = np.take_along_axis(self._rows, np.lexsort((self._rows, -self._scores)), axis=1)
        return [rows[rows >= 0] for rows in ranked]
