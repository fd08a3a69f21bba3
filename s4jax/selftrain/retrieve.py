"""The retrieval job: labelled images and a pool in, the pool's most similar images out."""

import dataclasses
import os
import pathlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from etils import epath

from s4jax import files, outputs
from s4jax.config import Config
from s4jax.data import records, summary
from s4jax.data.dataset import Dataset, Problem
from s4jax.data.prefetch import prefetch
from s4jax.errors import InputError
from s4jax.inference.embedding import Embedder
from s4jax.mining.descriptors import Describer
from s4jax.mining.search import Found, search
from s4jax.models.initial import resolve_backbone
from s4jax.structures import Example, Objects

PER_QUERY = 14
"""The paper's two searches gave 12.7 and 14.6 web images a query."""
MAX_PER_QUERY = 1000
"""A query's images are all compared with each other, at a cost that grows as their square."""

COPY = "image is a near-duplicate of a query or excluded image: removed"
REPEAT = "image is a near-duplicate of a returned image: removed"

_SCRATCH, _JOB = ".retrieving", "job.json"  # Hidden, so the folder is still free for records.
_SCRATCH_FILE = re.compile(r"job\.json|[0-9a-f]{32}\.npy")


@dataclasses.dataclass(frozen=True)
class Retrieval:
    images: Dataset
    """Its `problems` name the images that were removed, and those that were unreadable."""
    pool_size: int
    per_query: int

    def __str__(self) -> str:
        kinds = [problem.kind for problem in self.images.problems]
        headline = (
            f"{len(self.images):,} of {self.pool_size:,} images returned, up to {self.per_query} "
            f"a query. Removed as duplicates: {kinds.count(COPY):,} of query or excluded images, "
            f"{kinds.count(REPEAT):,} of returned ones."
        )
        return "\n".join([headline, *summary.describe(self.images.problems)])


def retrieve(
    config: Config,
    query: Dataset,
    pool: Dataset,
    out: epath.PathLike,
    *,
    exclude: Sequence[Dataset] = (),
    per_query: int | None = None,
    cache: epath.PathLike | None = None,
) -> Retrieval:
    """Writes the pool images that are most like the queries, as unlabelled records.

    Args:
        config: Read only for the backbone, its depth and width, and the precision.
        exclude: Validation and test data. Copies of these and of the queries are never returned.
        per_query: By default `PER_QUERY`, or each query's share of the pool if that is less.
            At most `MAX_PER_QUERY`.
        cache: A folder that keeps the embeddings for other searches, outside `out`. By default
            they lie in `out` until the job is done.
    """
    if per_query is None:
        per_query = min(max(len(pool) // len(query), 1), PER_QUERY)
    if not 1 <= per_query <= MAX_PER_QUERY:
        raise InputError(f"per_query must be from 1 to {MAX_PER_QUERY:,}, not {per_query}.")
    if cache and pathlib.Path(os.path.realpath(cache)).is_relative_to(os.path.realpath(out)):
        raise InputError(f"{cache}: the cache must lie outside {out}, which holds only records.")
    out, config = epath.Path(out), resolve_backbone(config)
    scratch = out / _SCRATCH
    embedding = {"backbone": config.train.backbone, "precision": config.precision}
    job = {
        "query": query.fingerprint,
        "pool": pool.fingerprint,
        "exclude": sorted({each.fingerprint for each in exclude}),
        "per_query": per_query,
        **embedding,
    }

    def search_and_write() -> None:
        embedder = Embedder(config.train.backbone, config.model, config.precision)
        files.write_json(scratch / _JOB, job)
        describe = Describer(embedder, embedding, epath.Path(cache or scratch))
        found = search(describe, query, pool, exclude, per_query)
        if not found.rows:
            _clear_scratch_directory(scratch)
            raise InputError(f"{pool.name}: every image duplicates a query or an excluded image.")
        records.write(out, _unlabelled(pool, found.rows), (), (), job, _problems(pool, found))

    if not _is_done(out, job) or scratch.exists():
        with outputs.lock_directory(scratch):
            if not _is_done(out, job):  # An equal job may have finished during the wait.
                search_and_write()
            _clear_scratch_directory(scratch)
        files.remove_empty_directory(scratch)
    return Retrieval(records.read(out), len(pool), per_query)


def _clear_scratch_directory(scratch: epath.Path) -> None:
    outputs.remove_owned_files(scratch, lambda path: bool(_SCRATCH_FILE.fullmatch(path.name)))
    files.remove_partial(scratch)


def _is_done(out: epath.Path, job: dict[str, Any]) -> bool:
    """Refuses a folder that holds anything but this job, finished or not."""
    finished, claim = records.provenance(out), out / _SCRATCH / _JOB
    if finished is None or finished.keys() != job.keys():
        records.require_writable(out)
        records.finished_parts(out, 1, job)  # A search writes no parts, so this refuses any.
    records.require_same(out, finished or (files.read_json(claim) if claim.exists() else job), job)
    return finished is not None


def _unlabelled(pool: Dataset, rows: list[int]) -> Iterator[Example]:
    return (dataclasses.replace(x, objects=Objects.of()) for x in prefetch(pool.read, rows))


def _problems(pool: Dataset, found: Found) -> list[Problem]:
    def name(dataset: Dataset, row: int) -> str:
        # A file's name need not be valid Unicode, but what is printed and stored must be.
        return dataset.read(row).source.file.encode(errors="backslashreplace").decode()

    copies = (
        Problem(COPY, f"{name(pool, row)}: like {name(dataset, original)} in {dataset.name}")
        for row, (dataset, original) in found.copies.items()
    )
    repeats = (
        Problem(REPEAT, f"{name(pool, row)}: like {name(pool, kept)}")
        for row, kept in found.repeats.items()
    )
    # A pool that an earlier search made still lists what that one removed.
    inherited = (problem for problem in pool.problems if problem.kind not in (COPY, REPEAT))
    return [*copies, *repeats, *inherited]
