import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from s4jax.data import images, records, schema
from s4jax.data.dataset import from_examples
from s4jax.errors import InputError
from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.structures import Example, Objects, Source, State
from tests import toy
from tests.data.damage import damaged

CLASSES, IDS = ("car", "dog"), (3, 18)
JOB = {"teacher": "abc", "sizes": (1, 2)}


@pytest.fixture(scope="module")
def examples(picture):
    objects = Objects.of(
        [[6, 4, 30, 20], [0, 0, 60, 40], [1, 1, 2, 2]],
        [1, 0, 1],
        states=[State.POSITIVE, State.IGNORE, State.HARD_NEGATIVE],
        shapes=[Polygons((np.eye(3, 2, dtype="f"),)), Bitmap(np.eye(3, dtype=bool), 1, 2), None],
    )
    return [
        Example(picture(seed=n), 40, 60, Source(f"{n}.jpg"), objects[: n % 4]) for n in range(8)
    ]


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "SHARD_BYTES", 7000)
    return tmp_path / "records"


def serialised(examples):
    return [schema.serialise(example, CLASSES) for example in examples]


def failing(examples):
    yield from examples
    raise KeyboardInterrupt


def test_threads_read_back_what_was_written(out, examples):
    records.write(out, iter(examples), CLASSES, IDS, JOB)
    dataset = records.read(out)
    with ThreadPoolExecutor(4) as pool:
        assert serialised(pool.map(dataset.read, [*range(8)] * 5)) == serialised(examples) * 5
    assert len(list(out.glob("*.tfrecord-*"))) > 2
    assert (dataset.classes, dataset.category_ids) == (CLASSES, IDS)
    assert dataset.index["positives"].tolist() == [0, 1, 1, 1] * 2
    assert dataset.fingerprint == from_examples("memory", examples, CLASSES).fingerprint
    assert records.provenance(out) == {"teacher": "abc", "sizes": [1, 2]}


def test_an_empty_set(out):
    assert list(records.write(out, [], (), ())) == []
    assert records.provenance(out) == {}


def test_a_failed_write_leaves_nothing(out, examples):
    with pytest.raises(KeyboardInterrupt):
        records.write(out, failing(examples), CLASSES, IDS)
    assert not out.exists()


def test_a_killed_write_can_be_run_again(out, examples):
    records.write(out, examples, CLASSES, IDS)
    (out / "manifest.json").unlink()
    assert records.provenance(out) is None
    with pytest.raises(InputError, match="unfinished"):
        records.read(out)
    assert len(records.write(out, examples[:1], CLASSES, IDS)) == 1
    assert len(list(out.glob("*.tfrecord-*"))) == 1


def test_nothing_of_value_is_overwritten(out, examples, lay_out):
    records.write(out, examples, CLASSES, IDS)
    foreign = lay_out({"manifest.json": {}})
    for path, cause in [
        (out, "already contains (other )?records"),
        (foreign, "contains other files"),
    ]:
        with pytest.raises(InputError, match=cause):
            records.write(path, [], CLASSES, IDS)
        with pytest.raises(InputError, match=cause):
            records.write_part(path, 0, 1, [], CLASSES, IDS, JOB)
    assert records.provenance(foreign) is None


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("s4jax-train.tfrecord-00001", lambda data: data[:-1], "00001: missing, or not the"),
        ("s4jax-train.tfrecord-00001", lambda data: data[:99] + b"??" + data[101:], "checksum"),
        ("index.bin", lambda data: b"?" + data[1:], "corrupt"),
        ("manifest.json", lambda data: data[:-9], "not valid JSON"),
        (
            "manifest.json",
            lambda data: json.dumps(json.loads(data) | {"s4jax_records": 2}).encode(),
            "version 2.*upgrade",
        ),
    ],
)
def test_damage_is_named(out, examples, name, damage, cause):
    records.write(out, examples, CLASSES, IDS)
    (out / name).write_bytes(damage((out / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        list(records.read(out))


def test_parts_arrive_in_any_order_and_resume(out, examples):
    assert records.finished_parts(out, 3, JOB) == set()
    records.write_part(out, 2, 3, examples[5:], CLASSES, IDS, JOB)
    with pytest.raises(KeyboardInterrupt):
        records.write_part(out, 0, 3, failing(examples[:5]), CLASSES, IDS, JOB)
    assert records.finished_parts(out, 3, JOB) == {2}
    assert records.finish(out, 3) is None
    with pytest.raises(InputError, match="missing: 0, 1"):
        records.read(out)

    records.write_part(out, 1, 3, [], CLASSES, IDS, JOB)
    records.write_part(out, 0, 3, examples[:5], CLASSES, IDS, JOB)
    dataset = records.finish(out, 3)
    assert serialised(dataset) == serialised(examples)
    assert records.finish(out, 3).fingerprint == dataset.fingerprint
    assert records.finished_parts(out, 3, JOB) == {0, 1, 2}


def test_parts_of_different_jobs_do_not_mix(out):
    records.write_part(out, 0, 2, [], CLASSES, IDS, JOB)
    with pytest.raises(InputError, match="teacher was 'abc' and is now 'xyz'"):
        records.finished_parts(out, 2, JOB | {"teacher": "xyz"})
    with pytest.raises(InputError, match="parts was 2 and is now 3"):
        records.write_part(out, 1, 3, [], CLASSES, IDS, JOB)
    with pytest.raises(InputError, match="another job"):
        records.write(out, [], CLASSES, IDS)
    records.write_part(out, 1, 2, [], ("cat",), (1,), JOB)
    with pytest.raises(InputError, match="classes was"):
        records.finish(out, 2)


def test_tensorflow_reads_our_records(out, examples):
    tf = pytest.importorskip("tensorflow")
    records.write(out, examples, CLASSES, IDS)
    payloads = tf.data.TFRecordDataset(sorted(map(str, out.glob("*.tfrecord-*"))))
    parsed = [
        tf.train.Example.FromString(own).features.feature for own in payloads.as_numpy_iterator()
    ]
    assert [own["image/encoded"].bytes_list.value[0] for own in parsed] == [
        example.image for example in examples
    ]
    full = parsed[3]
    assert full["image/object/bbox/xmax"].float_list.value[:2] == [0.5, 1]
    assert full["image/object/class/text"].bytes_list.value == [b"dog", b"car", b"dog"]
    assert full["image/object/class/label"].int64_list.value == [2, 1, 0]
    assert full["image/object/is_crowd"].int64_list.value == [0, 1, 0]
    assert full["image/object/weight"].float_list.value == [1, 0, 0]


def test_tfds_opens_our_records(out, examples):
    pytest.importorskip("tensorflow")
    tfds = pytest.importorskip("tensorflow_datasets")
    for part, own in enumerate([examples[:3], [], examples[3:]]):
        records.write_part(out, part, 3, own, CLASSES, IDS, JOB)
    records.finish(out, 3)
    builder = tfds.builder_from_directory(out)
    assert builder.info.splits["train"].num_examples == 8
    rows = builder.as_dataset(split="train").as_numpy_iterator()
    rows = sorted(rows, key=lambda row: row["image/filename"])
    for row, example in zip(rows, examples, strict=True):
        assert row["image/encoded"].shape == images.decode(example.image).shape
        np.testing.assert_array_equal(row["s4jax/object/boxes"], example.objects.boxes)
        np.testing.assert_array_equal(row["s4jax/object/neighbours"], example.objects.neighbours)


def test_a_job_resumes_after_a_release_has_added_a_setting(tmp_path):
    records.write_part(tmp_path, 0, 2, [], ["a"], [1], {"miner": {"old": 1}})
    assert records.finished_parts(tmp_path, 2, {"miner": {"old": 1, "new": 0}}) == {0}
    with pytest.raises(InputError, match=r"miner\.old was 1 and is now 2"):
        records.finished_parts(tmp_path, 2, {"miner": {"old": 2, "new": 0}})
    with pytest.raises(InputError, match="seed was None and is now 0"):
        records.finished_parts(tmp_path, 2, {"miner": {"old": 1}, "seed": 0})


@pytest.mark.parametrize("name", ["manifest.json", "index.bin", "s4jax-train.tfrecord-00000"])
def test_any_damage_gives_records_or_a_clear_error(tmp_path, name):
    shapes = toy.shapes("a", 2)
    records.write(tmp_path, shapes, shapes.classes, shapes.category_ids)
    content = (tmp_path / name).read_bytes()
    flipped = st.integers(0, 8 * len(content) - 1).map(
        lambda bit: (int.from_bytes(content) ^ 1 << bit).to_bytes(len(content))
    )

    @given(flipped | damaged(content))
    def check(other):
        (tmp_path / name).write_bytes(other)
        with contextlib.suppress(InputError):
            assert [each.image for each in records.read(tmp_path)] == [x.image for x in shapes]

    check()
