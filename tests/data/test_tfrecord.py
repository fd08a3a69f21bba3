import pytest
from etils import epath

from s4jax.data import tfrecord
from s4jax.errors import InputError

PAYLOADS = [b"first", b"", b"third"]
CONTENT = b"".join(map(tfrecord.frame, PAYLOADS))


@pytest.fixture
def path(tmp_path):
    return epath.Path(tmp_path / "some.tfrecord")


def test_records_are_found_by_offset(path):
    path.write_bytes(CONTENT)
    assert list(tfrecord.scan(path)) == [(0, b"first"), (21, b""), (37, b"third")]
    assert tfrecord.read_at(path, 37) == b"third"


def test_any_flipped_byte_is_noticed(path):
    for position, byte in enumerate(CONTENT):
        path.write_bytes(CONTENT[:position] + bytes([byte ^ 1]) + CONTENT[position + 1 :])
        with pytest.raises(InputError, match=r"record at byte \d+: wrong checksum"):
            list(tfrecord.scan(path))


def test_any_cut_within_a_record_is_noticed(path):
    for length in range(38, len(CONTENT)):
        path.write_bytes(CONTENT[:length])
        with pytest.raises(InputError, match="record at byte 37: the file is truncated"):
            list(tfrecord.scan(path))
