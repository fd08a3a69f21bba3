import dataclasses
import json
import os
import subprocess
import sys

import pytest

from s4jax.data import records
from s4jax.data.sources import import_data, join, open_data, with_classes
from s4jax.errors import InputError
from s4jax.structures import State
from tests import toy

HELD = [["car", "dog"], ["dog"], ["person", "person"], []]
IDS = {"person": 1, "car": 7, "dog": 90}


@pytest.fixture
def source(lay_out):
    content = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(len(HELD))],
        "categories": [{"id": id, "name": name} for name, id in IDS.items()],
        "annotations": [
            {"image_id": n, "category_id": IDS[name], "bbox": [1, 2, 16, 4]}
            for n, names in enumerate(HELD)
            for name in names
        ],
    }
    return lay_out({"annotations.json": content} | {f"{n}.jpg": None for n in range(len(HELD))})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def held(dataset):
    return [[dataset.classes[n] for n in example.objects.classes] for example in dataset]


def test_records_equal_the_raw_data_set(source, out):
    import_data(source, out)
    assert held(open_data(out)) == held(open_data(source)) == HELD
    assert open_data(out).fingerprint == open_data(source).fingerprint


def test_other_classes_become_background_and_are_counted(source, out):
    summary = import_data(source, out, classes=["dog", "car"])
    assert open_data(out).category_ids == (90, 7)
    assert held(open_data(out)) == [["car", "dog"], ["dog"], [], []]
    as_json = json.loads(json.dumps(dataclasses.asdict(summary)))
    assert (as_json["images"], as_json["objects"], as_json["ignored"]) == (4, 3, 0)
    assert list(as_json["classes"].items()) == [("dog", 2), ("car", 1)]
    assert as_json["box_sizes"]["p50"] == 8
    assert [(own["place"], own["count"]) for own in as_json["problems"]] == [("person", 2)]
    assert "2 x object of a class that was not asked for" in str(summary)


@pytest.mark.parametrize("flag", ["classes", "only_with", "ignore"])
def test_a_misspelt_class_gets_the_nearest(source, out, flag):
    with pytest.raises(InputError, match="no class 'persn'; the nearest is 'person'"):
        import_data(source, out, **{flag: ["persn"]})
    assert not out.exists()


def test_rows_count_before_images_are_left_out(source, out):
    import_data(source, out, only_with=["dog"], rows=slice(1, None), unlabelled=True)
    assert [example.source.file for example in open_data(out)] == ["1.jpg"]


@pytest.mark.parametrize("classes", [None, ["dog"]])
def test_an_ignored_class_stays_as_regions(source, out, classes):
    assert import_data(source, out, classes=classes, ignore=["person"]).ignored == 2
    assert open_data(out).read(2).objects.states.tolist() == [State.IGNORE] * 2


def test_unlabelled_data_keeps_the_same_images(source, out, tmp_path):
    import_data(source, out)
    import_data(source, tmp_path / "pool", classes=["dog"], unlabelled=True)
    hidden = [open_data(path, unlabelled=True) for path in (source, out)]
    for pool in (open_data(tmp_path / "pool"), *hidden):
        assert (pool.classes, held(pool)) == ((), [[]] * 4)
        assert not pool.index["positives"].any()
        assert (pool.index["digest"] == open_data(out).index["digest"]).all()


def test_records_are_a_source_too(source, out, tmp_path):
    import_data(source, out)
    import_data(out, tmp_path / "dogs", classes=["dog"], rows=slice(2))
    assert held(open_data(tmp_path / "dogs")) == [["dog"], ["dog"]]


def test_importing_again_changes_nothing_or_is_refused(source, out):
    first = import_data(source, out)
    written = {path: path.stat().st_mtime_ns for path in out.iterdir()}
    assert import_data(source, out) == first
    with pytest.raises(InputError, match="already contains other records"):
        import_data(source, out, classes=["dog"])
    labels = source / "annotations.json"
    labels.write_text(labels.read_text().replace("16", "17"))
    with pytest.raises(InputError, match="already contains other records"):
        import_data(source, out)
    assert written == {path: path.stat().st_mtime_ns for path in out.iterdir()}


def test_a_few_unreadable_images_are_listed_and_many_are_refused(lay_out, picture, out, tmp_path):
    source = lay_out({f"{n}.jpg": None for n in range(8)} | {"cut.jpg": picture()[:-500]})
    (source / "link.jpg").symlink_to("nowhere")
    assert import_data(source, out).images == 8
    assert [problem.place for problem in records.read(out).problems] == [
        f"{source}/cut.jpg: the image is truncated or damaged",
        f"{source}/link.jpg: No such file or directory",
    ]
    lay_out({"empty.png": b""})
    with pytest.raises(InputError, match=r"3 of 11 images are unreadable.*cut\.jpg"):
        import_data(source, tmp_path / "other")
    assert not (tmp_path / "other").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_names_in_another_encoding(lay_out, out):
    name = os.fsdecode(b"caf\xe9")
    summary = import_data(lay_out({f"{name}.jpg": None, f"{name}.doc": ""}), out)
    assert open_data(out).read(0).source.file == f"{name}.jpg"
    assert b"caf" in str(summary).encode()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"format": "yaml"}, "no format 'yaml'; the formats are"),
        ({"labels": "/no/such/labels"}, "no such file or folder"),
        ({"split": "train"}, "no split 'train'"),
        ({"rows": slice(9, 12)}, "no images"),
    ],
)
def test_bad_flags(source, out, flags, cause):
    with pytest.raises(InputError, match=cause):
        import_data(source, out, **flags)


def test_classes_map_by_name_onto_a_models(source):
    dataset = with_classes(open_data(source), ["dog", "cat", "car", "person"])
    assert held(dataset) == HELD
    assert dataset.category_ids == (90, 91, 7, 1)
    with pytest.raises(InputError, match="the model lacks: person"):
        with_classes(open_data(source), ["dog", "car"])


def test_no_framework_is_imported(source, out):
    script = (
        "import sys; from s4jax.data.sources import import_data; import_data(*sys.argv[1:]);"
        "assert not {'jax', 'tensorflow', 'tensorflow_datasets', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, source, out], check=True)


def test_joined_data_sets_match_their_classes_by_name():
    first, second = toy.shapes("a", 2), toy.shapes("b", 3)
    joined = join([first, with_classes(second, second.classes[::-1])])
    assert joined.classes == first.classes
    for found, wanted in zip(joined, [*first, *second], strict=True):
        assert found.source == wanted.source
        assert found.objects.classes.tolist() == wanted.objects.classes.tolist()
    assert joined.fingerprint != join([second, first]).fingerprint
