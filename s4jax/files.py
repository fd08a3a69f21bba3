"""Files that readers see whole or not at all, on a disk or in a bucket."""

import contextlib
import errno
import functools
import json
import os
import pathlib
import re
import tempfile
import uuid
from collections.abc import Iterator
from typing import IO, Any

import fsspec
from etils import epath

from s4jax.errors import InputError

MAX_JSON_BYTES = 4 * 2**30

_PARTIAL = re.compile(r"\.[^.].*\.[0-9a-f]{32}\.s4jax")
_PARTIAL_STEM_LENGTH = 40  # Characters. At 4 bytes each, the name stays under the 255-byte limit.

_is_zonal_by_bucket: dict[str, bool] = {}

# epath would reach buckets through TensorFlow wherever that is installed. gcsfs, for its part,
# would remember each listing for ever, and so never see what another host has written.
os.environ.setdefault("EPATH_USE_TF", "0")
fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False


def in_bucket(path: epath.PathLike) -> bool:
    return "://" in os.fspath(path)


@contextlib.contextmanager
def publishing(path: epath.Path) -> Iterator[IO[Any]]:
    """A binary file that takes its place only if the block ends well."""
    try:
        with _uploading(path) if in_bucket(path) else _renaming(path) as file:
            yield file
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = str(path)
        raise


def publish(path: epath.Path, content: bytes) -> None:
    with publishing(path) as file:
        file.write(content)


def write_json(path: epath.Path, value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    publish(path, text.encode(errors="backslashreplace") + b"\n")


def read_json(path: epath.Path) -> Any:
    if size(path) > MAX_JSON_BYTES:
        raise InputError(f"{path}: past the limit of {MAX_JSON_BYTES >> 30} GB for a JSON file")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error


def read_range(path: epath.Path, start: int, length: int) -> bytes:
    """In a bucket this is one request, where an open file would read megabytes ahead."""
    if in_bucket(path):
        return _bucket(path).cat_file(str(path), start=start, end=start + length)
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(length)


@contextlib.contextmanager
def on_disk(path: epath.Path) -> Iterator[str]:
    """A local path with the file's content, for a library that reads no buckets."""
    copy = _download(path, _bucket(path).ukey(str(path))) if in_bucket(path) else None
    yield copy.name if copy else os.path.abspath(path)


def names(folder: epath.Path) -> list[str]:
    """Of what a folder holds; none if it is absent, as an empty one is in a bucket."""
    return [name for name, _ in _list_entries(folder)]


def walk_files(directory: epath.Path, *, include_hidden: bool = False) -> Iterator[epath.Path]:
    """Yields the files under `directory`. A symbolic link is yielded and not followed."""
    for name, is_directory in _list_entries(directory):
        if include_hidden or not name.startswith("."):
            if is_directory:
                yield from walk_files(directory / name, include_hidden=include_hidden)
            else:
                yield directory / name


def size(path: epath.Path) -> int:
    """epath's `stat` fails on a file whose owner has no name, as is usual in a container."""
    return _bucket(path).size(str(path)) if in_bucket(path) else os.path.getsize(path)


def absolute(path: epath.Path) -> epath.Path:
    """epath's `resolve` would put the current folder before `gs://`."""
    return path if in_bucket(path) else path.resolve()


def remove_partial(folder: epath.Path) -> None:
    """Deletes what killed jobs were writing under `folder`. No live one may be writing there."""
    for name, is_directory in _list_entries(folder):
        if is_directory:
            with contextlib.suppress(PermissionError):  # Such as a volume's lost+found.
                remove_partial(folder / name)
        elif _PARTIAL.fullmatch(name):
            (folder / name).unlink(missing_ok=True)


def remove_empty_directory(directory: epath.Path) -> None:
    """Removes `directory` if it is local and empty.

    epath's `rmdir` checks and then deletes recursively, which can delete a concurrent job's files.
    """
    if not in_bucket(directory):
        with contextlib.suppress(OSError):
            os.rmdir(directory)


def below(folder: epath.Path, name: str | pathlib.PurePosixPath) -> epath.Path:
    """The path that `name` has inside `folder`, even if it is absolute or climbs with `..`."""
    parts = pathlib.PurePosixPath(name).parts
    return folder.joinpath(*(part for part in parts if part.strip("/") not in ("", "..")))


def _list_entries(directory: epath.Path) -> list[tuple[str, bool]]:
    """Returns each entry's name and whether it is a directory, sorted by name."""
    try:
        if not in_bucket(directory):
            with os.scandir(directory) as scan:
                return sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan)
        prefix = f"{str(directory).partition('://')[2].rstrip('/')}/"
        entries = (
            (entry["name"][len(prefix) :].rstrip("/"), entry["type"] == "directory")
            for entry in _bucket(directory).ls(str(directory), detail=True)
        )
        # A directory that the console or gcsfuse created is listed among its own entries.
        return sorted(entry for entry in entries if entry[0])
    except (FileNotFoundError, NotADirectoryError):
        return []


def _make_partial_path(path: epath.Path) -> epath.Path:
    return path.with_name(f".{path.name[:_PARTIAL_STEM_LENGTH]}.{uuid.uuid4().hex}.s4jax")


@contextlib.contextmanager
def _renaming(path: epath.Path) -> Iterator[IO[Any]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _make_partial_path(path)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # Or a machine that dies could keep the name alone.
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def _uploading(path: epath.Path) -> Iterator[IO[Any]]:
    """An object appears when its upload ends. An open one would also appear after an error."""
    with tempfile.NamedTemporaryFile() as file:
        yield file
        file.flush()
        if _is_zonal_bucket(path):
            _upload_and_move(file.name, path)
        else:
            _bucket(path).put_file(file.name, str(path))


def _is_zonal_bucket(path: epath.Path) -> bool:
    """Returns whether `path` is in a zonal bucket, whose objects are visible during their upload.

    The storage class of an empty probe object shows this without access to the bucket's metadata.
    """
    bucket_name = str(path).partition("://")[2].partition("/")[0]
    if bucket_name not in _is_zonal_by_bucket:
        filesystem, probe = _bucket(path), str(_make_partial_path(path))
        filesystem.pipe_file(probe, b"")
        try:
            _is_zonal_by_bucket[bucket_name] = filesystem.info(probe).get("storageClass") == "RAPID"
        finally:
            filesystem.rm_file(probe)
    return _is_zonal_by_bucket[bucket_name]


def _upload_and_move(local_path: str, path: epath.Path) -> None:
    """Uploads to a hidden name, then replaces `path` with the atomic `objects.move` request."""
    filesystem, partial = _bucket(path), _make_partial_path(path)
    try:
        filesystem.put_file(local_path, str(partial), finalize_on_close=True)
        filesystem.mv_file(str(partial), str(path))
    except BaseException as error:
        partial.unlink(missing_ok=True)
        # After a failed move request gcsfs tries a copy, which zonal buckets do not implement.
        if isinstance(error, NotImplementedError):
            raise ConnectionError(f"{path}: the bucket's move request failed.") from error
        raise


@functools.lru_cache(maxsize=4)  # A copy is deleted when it leaves the cache.
def _download(path: epath.Path, version: str) -> IO[bytes]:
    """`version` is part of the cache key, so that a replaced object is downloaded again."""
    copy = tempfile.NamedTemporaryFile(suffix=path.suffix)  # noqa: SIM115
    _bucket(path).get_file(str(path), copy.name)
    return copy


def _bucket(path: epath.Path) -> Any:
    return fsspec.url_to_fs(str(path))[0]
