"""TFRecord framing: a length, its checksum, the payload, its checksum."""

import io
import struct
from collections.abc import Iterator
from typing import IO

import google_crc32c
from etils import epath

from s4jax import files
from s4jax.errors import InputError

MAX_BYTES = 2**30

_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_FRAME = _LENGTH.size + 2 * _CHECKSUM.size


def frame(payload: bytes) -> bytes:
    """One record. A TFRecord file is these, end to end."""
    length = _LENGTH.pack(len(payload))
    return b"".join([length, _checksum(length), payload, _checksum(payload)])


def read_at(path: epath.Path, offset: int, size: int | None = None) -> bytes:
    """The payload of the record that starts at `offset`. Knowing its `size` saves a request."""
    here = place(path, offset)
    if size is None:
        size = _FRAME + _read_length(io.BytesIO(files.read_range(path, offset, _FRAME)), here)
    return _read_record(io.BytesIO(files.read_range(path, offset, size)), here)


def scan(path: epath.Path) -> Iterator[tuple[int, bytes]]:
    """Every record's offset and payload."""
    with path.open("rb") as file:
        yield from read_all(file, files.size(path), str(path))


def read_all(file: IO[bytes], size: int, name: str) -> Iterator[tuple[int, bytes]]:
    while (offset := file.tell()) < size:
        yield offset, _read_record(file, place(name, offset))


def place(path: epath.PathLike, offset: int) -> str:
    return f"{path}, record at byte {offset}"


def _read_record(file: IO[bytes], place: str) -> bytes:
    return _read_checked(file, _read_length(file, place), place)


def _read_length(file: IO[bytes], place: str) -> int:
    (length,) = _LENGTH.unpack(_read_checked(file, _LENGTH.size, place))
    if length > MAX_BYTES:
        raise InputError(f"{place}: {length} bytes is past the limit of 1 GB for a record")
    return length


def _read_checked(file: IO[bytes], size: int, place: str) -> bytes:
    content, checksum = file.read(size), file.read(_CHECKSUM.size)
    if len(checksum) < _CHECKSUM.size:
        raise InputError(f"{place}: the file is truncated")
    if checksum != _checksum(content):
        raise InputError(f"{place}: wrong checksum; the file is corrupt, or not a plain TFRecord")
    return content


def _checksum(content: bytes) -> bytes:
    """CRC-32C, masked as TensorFlow masks it."""
    crc = google_crc32c.value(content)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
