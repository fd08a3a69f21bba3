"""Image-to-image search (S4OD, section 2): each query's nearest pool images, less any copies."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from s4jax.data.dataset import Dataset
from s4jax.mining import duplicates
from s4jax.mining.descriptors import Describer
from s4jax.mining.neighbours import Neighbours

_SPARE = 8  # A shortlist is twice the quota and this many more, to make up for repeats.


@dataclasses.dataclass(frozen=True)
class Found:
    """Images are given by their rows in the pool."""

    rows: list[int]
    copies: dict[int, tuple[Dataset, int]]
    """Near-duplicates of query or excluded images, each with its original's data set and row."""
    repeats: dict[int, int]
    """Near-duplicates of images in `rows`, each with that image."""


def search(
    describe: Describer, query: Dataset, pool: Dataset, exclude: Sequence[Dataset], quota: int
) -> Found:
    """Takes `quota` images for each query. Queries share images, so the total is usually less."""
    guarded = [query, *exclude]
    places = [(dataset, row) for dataset in guarded for row in range(len(dataset))]
    known = np.concatenate([part for each in guarded for _, part in _watched(describe, each)])
    originals = duplicates.Originals(known["thumbnail"], known["vector"])
    neighbours = Neighbours(known["vector"][: len(query)], min(2 * quota + _SPARE, len(pool)))
    copies: dict[int, tuple[Dataset, int]] = {}
    for rows, part in _watched(describe, pool):
        copied = originals.copied_by(part["thumbnail"], part["vector"])
        copies |= {int(rows[i]): places[copied[i]] for i in np.flatnonzero(copied >= 0)}
        neighbours.add(part["vector"][copied < 0], rows[copied < 0])

    shortlists = neighbours.shortlists()
    repeats = _repeats(describe, pool, shortlists)
    chosen: set[int] = set()
    for shortlist in shortlists:
        distinct = dict.fromkeys(repeats.get(row, row) for row in shortlist.tolist())
        chosen.update(list(distinct)[:quota])
    repeats = {row: kept for row, kept in sorted(repeats.items()) if kept in chosen}
    return Found(sorted(chosen), copies, repeats)


def _repeats(describe: Describer, pool: Dataset, shortlists: list[np.ndarray]) -> dict[int, int]:
    """Copies are near the same queries, so only a shortlist's images are compared. Size wins."""
    listed = np.unique(np.concatenate(shortlists))
    is_listed = np.isin(np.arange(len(pool)), listed)
    thumbnails = np.concatenate([part["thumbnail"][is_listed[at]] for at, part in describe(pool)])
    areas = pool.index["height"].astype(int) * pool.index["width"]
    groups = (listed.searchsorted(rows[np.lexsort((rows, -areas[rows]))]) for rows in shortlists)
    found = duplicates.repeats(groups, thumbnails)
    return {int(listed[image]): int(listed[leader]) for image, leader in found.items()}


def _watched(describe: Describer, dataset: Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    with tqdm(desc=dataset.name, total=len(dataset), unit="img") as bar:
        for rows, part in describe(dataset):
            yield rows, part
            bar.update(len(rows))
