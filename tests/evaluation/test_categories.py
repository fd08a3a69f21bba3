"""How the category ids and names of a results file map to classes."""

import json

import numpy as np
import pytest

from s4jax.errors import InputError
from s4jax.evaluation import results
from s4jax.evaluation.truth import Truth
from s4jax.structures import Objects, Source

CLASSES = ("car", "chair", "dog")


def create_truth(labels):
    boxes = [[10 * index, 0, 10 * index + 8, 8] for index in range(len(labels))]
    return Truth(Source("a.jpg"), 10, 1000, Objects.of(boxes, labels))


@pytest.fixture
def read_classes(tmp_path):
    """Reads one detection per value, each on the object at its index. Strings are class names."""

    def read(values, labels=(), data_ids=None, classes=CLASSES, categories=None, table=None):
        entries = [
            {"image_id": "a", "bbox": [10 * index, 0, 8, 8], "score": 0.9}
            | {"category_name" if isinstance(value, str) else "category_id": value}
            for index, value in enumerate(values)
        ]
        content = {"annotations": entries, "categories": table} if table else entries
        (path := tmp_path / "results.json").write_text(json.dumps(content))
        mapping = categories and results.parse_categories(categories)
        (detections,) = results.read(path, [create_truth(labels)], classes, data_ids, mapping)
        return detections.classes.tolist()

    return read


@pytest.mark.parametrize(
    ("ids", "labels", "data_ids"),
    [
        ([1, 2, 2, 1], [0, 1, 1, 0], (0, 1, 2)),
        ([1, 2, 3], [0, 1, 2], (0, 1, 2)),
        ([1, 2], [1, 2], (1, 2, 3)),
        ([0, 1, 2], [0, 1, 2], (3, 18, 62)),
        ([4, 19, 63], [0, 1, 2], (3, 18, 62)),
    ],
)
def test_shifted_ids_are_resolved_and_logged(read_classes, caplog, ids, labels, data_ids):
    assert read_classes(ids, labels, data_ids) == labels
    assert "ids are shifted" in caplog.text


@pytest.mark.parametrize(
    ("ids", "labels"),
    [([2, 3, 1], [0, 1, 2]), ([1] * 30 + [3] * 5 + [2] * 5, [0] * 30 + [1] * 5 + [2] * 5)],
    ids=["all classes", "rare classes"],
)
def test_ids_from_another_category_list_require_a_mapping(read_classes, ids, labels):
    with pytest.raises(InputError, match=r"id 3 on chair.*category_name.*--categories"):
        read_classes(ids, labels, (1, 2, 3))
    mapping = ",".join({f"{id}={CLASSES[label]}" for id, label in zip(ids, labels, strict=True)})
    assert read_classes(ids, labels, (1, 2, 3), categories=mapping) == labels


def test_shift_without_evidence_is_rejected(read_classes):
    with pytest.raises(InputError, match=r"result 2: .*no category_id 3.*shifted by one"):
        read_classes([1, 3], [], (0, 1, 2))


def test_inaccurate_detector_keeps_the_ids_of_the_data(read_classes):
    rng = np.random.default_rng(0)
    for _ in range(20):
        labels = rng.choice(3, 60, p=[0.8, 0.15, 0.05])
        predicted = np.where(rng.random(60) < 0.5, labels, rng.choice(3, 60)).tolist()
        assert read_classes(predicted, labels, (0, 1, 2)) == predicted


@pytest.mark.parametrize(("ids", "expected"), [([1, 3], [0, 2]), ([0, 1], [0, 1]), ([], [])])
def test_unambiguous_ids_follow_the_class_order(read_classes, ids, expected):
    assert read_classes(ids) == expected


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([1, 2], "--categories=1=car,chair,dog or --categories=0=car,chair,dog"),
        ([1, 3, 62], "--categories=ID=NAME"),
    ],
)
def test_ambiguous_ids_without_labels_are_rejected(read_classes, ids, message):
    with pytest.raises(InputError, match=message):
        read_classes(ids)


@pytest.mark.parametrize("data_ids", [None, (1, 2)])
def test_other_classes_are_dropped_and_counted(read_classes, caplog, data_ids):
    options = {"data_ids": data_ids, "classes": ("chair", "car")}
    assert read_classes(["car", "person", "chair", "person"], **options) == [1, 0]
    assert "person (2)" in caplog.text
    assert read_classes([3, 1, 62], categories="3=car,62=chair", **options) == [1, 0]
    assert "id 1 (1)" in caplog.text


def test_class_without_detections_is_kept_unless_misspelt(read_classes):
    assert read_classes(["dog", "person"]) == [2]
    with pytest.raises(InputError, match="no class 'Chair'"):
        read_classes(["dog", "Chair"])


def test_id_missing_from_the_category_table_is_rejected(read_classes):
    with pytest.raises(InputError, match="category_id 1 is not among the file's categories"):
        read_classes([1, 5], data_ids=(1, 2, 3), table=[{"id": 5, "name": "car"}])


def test_categories_override_names_and_load_from_a_coco_file(read_classes, tmp_path):
    (path := tmp_path / "names.json").write_text('{"categories": [{"id": 5, "name": "car"}]}')
    table = [{"id": 5, "name": "automobile"}]
    assert read_classes([5], categories=str(path), table=table) == [0]


@pytest.mark.parametrize("text", ["", "car,dog", "1=car,1=dog", "1=car,,dog"])
def test_malformed_categories_are_rejected(text):
    with pytest.raises(InputError, match="expected ID=NAME"):
        results.parse_categories(text)


def test_mot_class_column_is_not_merged_into_one_class(tmp_path):
    (path := tmp_path / "det.txt").write_text("1,1,0,0,8,8,0.9,1,-1\n1,2,9,0,8,8,0.8,3,-1\n")
    truths = [Truth(Source("a.mp4", frame=0), 10, 20, Objects.of())]
    with pytest.raises(InputError, match="--categories"):
        results.read(path, truths, ["car"], None)
    (detections,) = results.read(path, truths, ["car"], None, {3: "car"})
    assert detections.boxes.tolist() == [[9, 0, 17, 8]]
    path.write_text(path.read_text() + "1,3,0,0,8,8,0.9,,-1")
    with pytest.raises(InputError, match="line 3: expected a class id"):
        results.read(path, truths, ["car"], None)


@pytest.mark.parametrize("name", ["", "a.txt"], ids=["directory", "MOT file"])
def test_empty_text_has_no_detections(tmp_path, name):
    (tmp_path / "a.txt").touch()
    assert not len(results.read(tmp_path / name, [create_truth([])], CLASSES, (0, 1, 2))[0])


def test_yolo_text_is_read(tmp_path):
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("\ufeff1 0.5 0.5 0.25 0.5 0.75\r\n\r\n")
    (detections,) = results.read(tmp_path, [create_truth([])], CLASSES, None)
    assert detections.boxes.tolist() == [[375, 2.5, 625, 7.5]]
    assert (detections.classes.tolist(), detections.scores.tolist()) == ([1], [0.75])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 .1 .1 .5 .1 .5 .5 .9", "expected a YOLO box"),
        ("0 50 50 20 20 .9", "expected a YOLO box"),
        ("0 .5 .5 .2 .2", "has no score"),
    ],
)
def test_other_yolo_lines_are_rejected(tmp_path, line, message):
    (tmp_path / "a.txt").write_text(f"0 .5 .5 .2 .2 .9\n{line}\n")
    with pytest.raises(InputError, match=f"a.txt, line 2: {message}"):
        results.read(tmp_path, [create_truth([])], CLASSES, None)
