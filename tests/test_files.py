import errno
import resource
import signal

import pytest
from etils import epath

from s4jax import files
from s4jax.cli.main import run
from s4jax.data import records
from tests import bucket as in_memory


def test_a_failed_write_leaves_the_old_content(anywhere):
    files.publish(anywhere / "a", b"old")
    with pytest.raises(ZeroDivisionError), files.publishing(anywhere / "a") as file:
        file.write(b"half")
        file.write(1 / 0)
    assert (files.names(anywhere), (anywhere / "a").read_bytes()) == (["a"], b"old")
    assert files.read_range(anywhere / "a", 1, 5) == b"ld"
    assert files.names(anywhere / "absent") == []


def test_what_another_host_writes_to_a_bucket_is_seen(bucket):
    files.publish(bucket / "run/a", b"")
    assert files.names(bucket / "run") == ["a"]
    in_memory.OBJECTS["in-memory/run/b"] = b""
    assert files.names(bucket / "run") == ["a", "b"]


def test_a_write_that_finds_no_room_names_its_file_and_leaves_nothing(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"/large'$") as caught:
            files.publish(epath.Path(tmp_path) / "large", bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())


def test_a_folder_that_the_console_made_is_empty(bucket):
    in_memory.OBJECTS["in-memory/run/"] = b""
    assert files.names(bucket / "run") == []
    assert files.absolute(bucket / "run") == bucket / "run"


def test_an_outage_is_no_empty_folder_and_is_worth_a_retry(bucket, monkeypatch):
    def fail(*_, **__):
        raise ConnectionResetError

    monkeypatch.setattr(in_memory.Bucket, "ls", fail)
    assert run(["inspect", f"{bucket}/data"]) == 75


def test_records_are_written_to_an_empty_bucket(bucket):
    assert records.write(bucket / "records", [], ("a",), (1,)).classes == ("a",)


@pytest.mark.parametrize("failing_method", ["finish_upload", "mv_file"])
def test_a_failed_upload_to_a_zonal_bucket_keeps_the_old_object(
    bucket, monkeypatch, failing_method
):
    def raise_error(*_):
        raise {"finish_upload": ConnectionResetError, "mv_file": NotImplementedError}[
            failing_method
        ]

    path = epath.Path(f"gs://{in_memory.ZONAL_BUCKET}/run/model.json")
    files.publish(path, b"old content")
    monkeypatch.setattr(in_memory.Bucket, failing_method, raise_error)
    with pytest.raises(ConnectionError):
        files.publish(path, b"new content")
    assert (files.names(path.parent), path.read_bytes()) == (["model.json"], b"old content")


def test_a_replaced_object_is_downloaded_again(bucket):
    for content in (b"truncated", b"repaired content"):
        files.publish(bucket / "clip.mp4", content)
        with files.on_disk(bucket / "clip.mp4") as local_path:
            assert epath.Path(local_path).read_bytes() == content


def test_a_name_of_the_maximum_length_is_published(tmp_path):
    files.publish(path := epath.Path(tmp_path, "a" * 255), b"content")
    assert path.read_bytes() == b"content"
