"""A records folder: shards, their index, TFDS metadata and, published last, a manifest.

`write` makes one in a single go. `write_part` and `finish` make one from parts that several
hosts, or several attempts, contribute.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from etils import epath

from s4jax import files, outputs
from s4jax.config.loading import differences
from s4jax.data import record_files, shards, tfds_metadata
from s4jax.data.dataset import INDEX, Dataset, Problem, fingerprint, index_row
from s4jax.errors import InputError
from s4jax.lease import Lease, wait_for_lease
from s4jax.structures import Example

VERSION = 1
SHARD_BYTES = 128 * 2**20

_MANIFEST = record_files.MANIFEST
_INDEX = record_files.INDEX


class _AlreadyDone(Exception):
    pass


def write(
    out: epath.PathLike,
    examples: Iterable[Example],
    classes: Sequence[str],
    category_ids: Sequence[int],
    provenance: Mapping[str, Any] | None = None,
    problems: Sequence[Problem] = (),
) -> Dataset:
    """Streams `examples` into a new records folder, replacing what an interrupted call left.

    Concurrent calls run one after another. If `out` already contains complete records with the
    same content, those are returned and nothing is written.
    """
    out, description = epath.Path(out), _description(classes, category_ids, provenance)
    if not _is_finished(out):
        with outputs.lock_directory(out) as lease:
            if not _is_finished(out):
                return _write_exclusively(out, lease, examples, description, problems)
    existing = read(out)
    index = np.fromiter(map(index_row, examples), INDEX)
    expected = fingerprint(index, classes), tuple(category_ids)
    if (existing.fingerprint, existing.category_ids) != expected:
        raise InputError(
            f"{out}: already contains other records ({len(existing)} images), and this job has "
            f"different images or labels ({len(index)} images); delete it or choose another "
            "directory"
        )
    return existing


def write_part(
    out: epath.PathLike,
    part: int,
    parts: int,
    examples: Iterable[Example],
    classes: Sequence[str],
    category_ids: Sequence[int],
    provenance: Mapping[str, Any] | None,
    problems: Callable[[], Iterable[Problem]] = tuple,
    metadata_files: Mapping[str, Any] | None = None,
) -> None:
    """Writes part number `part`, counted from 0, as one shard. Its receipt marks it as done.

    Args:
        problems: Called after `examples` is exhausted.
        metadata_files: JSON values by file name. They are written before the completion marker,
            so that a finished part always has them.
    """
    out = epath.Path(out)
    if not 0 <= part < parts:
        raise InputError(f"{out}: there is no part {part}; the parts are 0 to {parts - 1}")

    def unless_done() -> Iterator[Example]:
        """A scheduler may start a worker twice. The slower one then leaves the part alone.

        The lease covers publishing the shard and its completion marker, so that both come from
        the same worker.
        """
        yield from examples
        stack.enter_context(wait_for_lease(out, scope=f"_part{part}"))
        if part in finished_parts(out, parts, provenance):
            raise _AlreadyDone

    with contextlib.suppress(_AlreadyDone), contextlib.ExitStack() as stack:
        receipt = {
            "parts": parts,
            "description": _description(classes, category_ids, provenance),
            "rows": shards.write(out, part, unless_done(), classes).tobytes().hex(),
            "problems": [dataclasses.asdict(problem) for problem in problems()],
        }
        for name, content in (metadata_files or {}).items():
            files.write_json(out / name, content)
        files.write_json(out / f"s4jax-part-{part:05d}.json", receipt)


def finished_parts(
    out: epath.PathLike, parts: int, provenance: Mapping[str, Any] | None
) -> set[int]:
    """The parts that need no more work. Refuses a folder that holds anything else."""
    out = epath.Path(out)
    is_finished = _is_finished(out)  # Read first, since a manifest follows its completion markers.
    receipts = _receipts(out)
    if receipts:
        first = files.read_json(receipts[min(receipts)])
        require_same(out, {"parts": first["parts"]}, {"parts": parts})
        require_same(out, first["description"]["provenance"], provenance or {})
    elif is_finished:
        require_writable(out)
    if not is_finished:
        record_files.require_owned(out)
    return set(receipts)


def finish(out: epath.PathLike, parts: int) -> Dataset | None:
    """Publishes the folder once every part is there. Any host may call it, any number of times."""
    out = epath.Path(out)
    if _is_finished(out):
        return read(out)
    paths = _receipts(out)
    if any(part not in paths for part in range(parts)):
        return None
    receipts = [files.read_json(paths[part]) for part in range(parts)]
    description = receipts[0]["description"]
    for receipt in receipts:
        require_same(out, {"parts": receipt["parts"]}, {"parts": parts})
        require_same(out, receipt["description"], description)
    rows = [np.frombuffer(bytes.fromhex(receipt["rows"]), shards.ROW) for receipt in receipts]
    problems = [Problem(**problem) for receipt in receipts for problem in receipt["problems"]]
    record_files.remove_surplus_shards(out, parts)
    return _publish(out, rows, description, problems)


def read(path: epath.PathLike) -> Dataset:
    path = epath.Path(path)
    try:
        return _open(path, _read_manifest(path))
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise InputError(f"{path / _MANIFEST} or {_INDEX} is corrupt: {error!r}") from error


def _open(path: epath.Path, manifest: Mapping[str, Any]) -> Dataset:
    for name, size in manifest["files"].items():
        if not (path / name).exists() or files.size(path / name) != size:
            raise InputError(f"{path / name}: missing, or not the {size} bytes that were written")
    rows = np.frombuffer((path / _INDEX).read_bytes(), shards.ROW)
    index = _index(rows)
    if fingerprint(index, manifest["classes"]) != manifest["fingerprint"]:
        raise InputError(f"{path}: {_INDEX} does not match {_MANIFEST}; one of them is corrupt")
    paths = [shards.path(path, shard) for shard in range(manifest["shards"])]
    # A record ends where the next begins, unless it is its shard's last.
    lengths = np.array([manifest["files"][each.name] for each in paths])[rows["shard"]]
    ends = np.where(np.diff(rows["shard"], append=-1), lengths, np.roll(rows["offset"], -1))
    spans = np.column_stack([rows["shard"], rows["offset"], ends - rows["offset"]])
    if (spans < 0).any():
        raise InputError(f"{path / _INDEX} is corrupt: its offsets are out of order")

    def read_row(row: int) -> Example:
        shard, offset, size = spans[row].tolist()
        return shards.read(paths[shard], offset, size)

    return Dataset(
        name=str(path),
        classes=tuple(manifest["classes"]),
        category_ids=tuple(manifest["category_ids"]),
        index=index,
        fingerprint=manifest["fingerprint"],
        read=read_row,
        problems=tuple(Problem(**problem) for problem in manifest["problems"]),
    )


def provenance(path: epath.PathLike) -> dict[str, Any] | None:
    """What the writer said about the records' origin. None unless they are finished."""
    path = epath.Path(path)
    return _read_manifest(path)["provenance"] if _is_finished(path) else None


def is_records(path: epath.Path) -> bool:
    """Whether `path` is a records folder, finished or not."""
    return any(name.startswith(tfds_metadata.SHARD_PREFIX) for name in _names(path))


def require_writable(out: epath.Path) -> None:
    """Refuses finished records, and anything that is not ours."""
    if _is_finished(out):
        raise InputError(f"{out}: already contains records; delete it or choose a new directory")
    record_files.require_owned(out)


def _write_exclusively(
    out: epath.Path,
    lease: Lease,
    examples: Iterable[Example],
    description: Mapping[str, Any],
    problems: Sequence[Problem],
) -> Dataset:
    """Writes complete records to the locked directory `out`, or leaves none of their files."""
    record_files.require_owned(out)
    if _receipts(out):
        raise InputError(f"{out}: has parts of another job; delete it or choose a new directory")
    record_files.remove_all(out)
    try:
        rows = _write_shards(out, examples, description["classes"])
        lease.confirm()
        return _publish(out, rows, description, problems)
    except BaseException:
        lease.confirm()  # After a takeover, the files belong to the new lease holder.
        if not _is_finished(out):
            record_files.remove_all(out)
        raise


def _write_shards(
    out: epath.Path, examples: Iterable[Example], classes: Sequence[str]
) -> list[np.ndarray]:
    stream = iter(examples)
    rows = [shards.write(out, 0, stream, classes, SHARD_BYTES)]
    for first in stream:
        rest = itertools.chain([first], stream)
        rows.append(shards.write(out, len(rows), rest, classes, SHARD_BYTES))
    return rows


def _description(
    classes: Sequence[str], category_ids: Sequence[int], provenance: Mapping[str, Any] | None
) -> dict[str, Any]:
    return {
        "classes": list(classes),
        "category_ids": [int(category) for category in category_ids],
        "provenance": dict(provenance or {}),
    }


def _publish(
    out: epath.Path,
    rows_by_shard: Sequence[np.ndarray],
    description: Mapping[str, Any],
    problems: Sequence[Problem] = (),
) -> Dataset:
    rows = np.concatenate(rows_by_shard)
    paths = [shards.path(out, shard) for shard in range(len(rows_by_shard))]
    sizes = {path.name: files.size(path) for path in paths}
    files.publish(out / _INDEX, rows.tobytes())
    tfds_metadata.write(out, [len(own) for own in rows_by_shard], sum(sizes.values()))
    manifest = {
        "s4jax_records": VERSION,
        **description,
        "images": len(rows),
        "objects": int(rows["positives"].sum()),
        "fingerprint": fingerprint(_index(rows), description["classes"]),
        "shards": len(paths),
        "files": sizes | {_INDEX: rows.nbytes},
        "problems": [dataclasses.asdict(problem) for problem in problems],
    }
    files.write_json(out / _MANIFEST, manifest)
    return read(out)


def _read_manifest(path: epath.Path) -> dict[str, Any]:
    if not _is_finished(path):
        raise InputError(f"{path}: {_why_unreadable(path)}")
    manifest = files.read_json(path / _MANIFEST)
    if (version := manifest.get("s4jax_records")) != VERSION:
        raise InputError(
            f"{path / _MANIFEST}: the records have format version {version}, and this s4jax reads "
            f"version {VERSION}; upgrade s4jax"
        )
    return manifest


def _why_unreadable(path: epath.Path) -> str:
    if not is_records(path):
        return "not a records folder"
    receipts = _receipts(path)
    parts = files.read_json(receipts[min(receipts)])["parts"] if receipts else 0
    missing = ", ".join(str(part) for part in range(parts) if part not in receipts)
    detail = f" (of {parts} parts, these are missing: {missing})" if missing else ""
    return f"the records are unfinished{detail}; run the command that writes them again"


def require_same(out: epath.Path, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuses a folder whose job was described otherwise."""
    if changes := differences(found, wanted):
        raise InputError(
            f"{out}: holds the work of another job ({'; '.join(changes)}); "
            "delete it or choose another folder"
        )


def _index(rows: np.ndarray) -> np.ndarray:
    return rows[list(INDEX.names or ())].astype(INDEX)


def _is_finished(folder: epath.Path) -> bool:
    return (folder / _MANIFEST).exists() and is_records(folder)


def _receipts(folder: epath.Path) -> dict[int, epath.Path]:
    matches = filter(None, map(record_files.COMPLETION_MARKER.fullmatch, _names(folder)))
    return {int(match[1]): folder / match[0] for match in matches}


def _names(folder: epath.Path) -> list[str]:
    """The visible files. Those still being written are hidden."""
    return [name for name in files.names(folder) if not name.startswith(".")]
