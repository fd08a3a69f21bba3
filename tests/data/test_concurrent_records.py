"""Writers that overlap or are stopped leave valid records."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from s4jax import files
from s4jax.data import records
from s4jax.data.sources import import_data
from s4jax.errors import Preempted
from tests import toy
from tests.interruption import interrupt_publishing

DATASET = toy.shapes("concurrent", 3)
LABELS = DATASET.classes, DATASET.category_ids
OVERLAP_TIMEOUT_SECONDS = 0.3


@pytest.fixture
def source(tmp_path_factory):
    return records.write(tmp_path_factory.mktemp("source"), DATASET, *LABELS).name


def run_overlapping(monkeypatch, filename, first_job, second_job):
    """Pauses `first_job` before it writes `filename` and runs `second_job` during the pause."""
    write_json, second_futures = files.write_json, []

    def start_second_job_and_write(path, value):
        if path.name == filename and threading.current_thread() is threading.main_thread():
            second_futures.append(executor.submit(second_job))
            with contextlib.suppress(TimeoutError):
                second_futures[0].result(OVERLAP_TIMEOUT_SECONDS)
        write_json(path, value)

    monkeypatch.setattr(files, "write_json", start_second_job_and_write)
    with ThreadPoolExecutor(1) as executor:
        return first_job(), second_futures[0].result()


def test_the_slower_of_two_equal_imports_keeps_the_records(anywhere, source, monkeypatch):
    """The second import is in progress when the first one publishes its manifest."""
    write_shard, first_is_done = records.shards.write, threading.Event()

    def delay_second_import(*args):
        if threading.current_thread() is not threading.main_thread():
            first_is_done.wait()
        return write_shard(*args)

    def run_first_import():
        try:
            return import_data(source, anywhere / "out")
        finally:
            first_is_done.set()

    monkeypatch.setattr(records.shards, "write", delay_second_import)
    summaries = run_overlapping(
        monkeypatch,
        "manifest.json",
        run_first_import,
        lambda: import_data(source, anywhere / "out"),
    )
    assert summaries[0] == summaries[1]
    assert [x.image for x in records.read(anywhere / "out")] == [x.image for x in DATASET]
    assert not [name for name in files.names(anywhere / "out") if name.startswith(".")]


def test_two_workers_that_finish_a_part_together_leave_one_workers_part(anywhere, monkeypatch):
    examples = list(DATASET)
    run_overlapping(
        monkeypatch,
        "s4jax-part-00000.json",
        lambda: records.write_part(anywhere, 0, 1, examples, *LABELS, {}),
        lambda: records.write_part(anywhere, 0, 1, examples[::-1], *LABELS, {}),
    )
    assert [x.image for x in records.finish(anywhere, 1)] == [x.image for x in examples]


@pytest.mark.parametrize("filename", ["index.bin", "dataset_info.json", "manifest.json"])
def test_an_import_stopped_while_publishing_is_retryable(anywhere, source, filename):
    with interrupt_publishing(anywhere / "out" / filename):
        import_data(source, anywhere / "out")
    assert files.names(anywhere / "out") == []
    assert import_data(source, anywhere / "out").images == len(DATASET)


def test_a_failed_rerun_of_a_killed_import_can_be_run_again(anywhere):
    records.write(anywhere, DATASET, *LABELS)
    (anywhere / "manifest.json").unlink()
    with interrupt_publishing(anywhere / "s4jax-train.tfrecord-00000"):
        records.write(anywhere, DATASET, *LABELS)
    assert len(records.write(anywhere, DATASET, *LABELS)) == len(DATASET)


def test_shards_of_a_killed_import_do_not_stay_among_mined_parts(anywhere, monkeypatch):
    monkeypatch.setattr(records, "SHARD_BYTES", 1)
    records.write(anywhere, DATASET, *LABELS)
    (anywhere / "manifest.json").unlink()
    records.write_part(anywhere, 0, 1, DATASET, *LABELS, {})
    records.finish(anywhere, 1)
    assert sum("tfrecord" in name for name in files.names(anywhere)) == 1


def test_an_import_stopped_after_its_manifest_is_retryable(anywhere, source, monkeypatch):
    read_records = records.read

    def interrupt_reading_output(path):
        if path == anywhere / "out":
            raise Preempted
        return read_records(path)

    with monkeypatch.context() as patch, pytest.raises(Preempted):
        patch.setattr(records, "read", interrupt_reading_output)
        import_data(source, anywhere / "out")
    assert import_data(source, anywhere / "out").images == len(DATASET)
