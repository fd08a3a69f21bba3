"""Variants of the supported formats that labelling tools write."""

import numpy as np
import pytest
from etils import epath

from s4jax.data.formats import clues, text_lines
from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State

BOX = [10, 4, 30, 14]
TRIANGLE = [10, 4, 30, 4, 30, 14]
RLE = {"size": [40, 60], "counts": [42, 3, 2355]}
VOC_BOX = "<bndbox><xmin>11</xmin><ymin>5</ymin><xmax>30</xmax><ymax>14</ymax></bndbox>"
VOC_POLYGON = "<polygon><x1>11</x1><y1>5</y1><x2>30</x2><y2>5</y2><x3>30</x3><y3>14</y3></polygon>"
VOC_ATTRIBUTE = "<attributes><attribute><name>{}</name><value>{}</value></attribute></attributes>"
YOLO_BOX = "0 0.5 0.5 0.5 0.25"


def create_coco(file_name="a.jpg", **fields):
    return {
        "images": [{"id": 1, "file_name": file_name}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 4, 20, 10]} | fields],
    }


def create_voc(content=VOC_BOX, class_name="cat"):
    return f"<annotation><object><name>{class_name}</name>{content}</object></annotation>"


@pytest.fixture
def read_labels(lay_out):
    """Returns a function that reads one label file of `a.jpg` as (objects, problem kinds)."""

    def read(name, content):
        dataset = open_data(lay_out({"a.jpg": None, name: content}))
        return dataset.read(0).objects, " ".join(problem.kind for problem in dataset.problems)

    return read


@pytest.mark.parametrize(
    ("fields", "expected_box"),
    [
        ({"segmentation": TRIANGLE}, BOX),
        ({"segmentation": [TRIANGLE], "bbox": []}, BOX),
        ({"segmentation": [TRIANGLE], "bbox": [0, 0, 0, 0]}, BOX),
        ({"segmentation": RLE, "bbox": None}, [1, 2, 2, 5]),
        ({"segmentation": RLE | {"counts": [42.0, 3.0, 2355.0]}}, BOX),
    ],
)
def test_coco_segmentation_variants(read_labels, fields, expected_box):
    objects, _ = read_labels("labels.json", create_coco(**fields))
    assert objects.boxes.tolist() == [expected_box]
    assert objects.shapes[0] is not None


@pytest.mark.parametrize(
    ("fields", "expected_state", "expected_problem"),
    [
        ({"ignore": True, "iscrowd": 0}, State.IGNORE, ""),
        ({"attributes": {"difficult": True}}, State.IGNORE, ""),
        ({"iscrowd": 1}, State.IGNORE, "every object has iscrowd=1"),
        ({"iscrowd": 1, "attributes": {"occluded": False}}, State.POSITIVE, "CVAT mask"),
        ({"iscrowd": 1, "attributes": {"occluded": False, "ignore": 1}}, State.IGNORE, "every"),
    ],
)
def test_coco_ignore_flags(read_labels, fields, expected_state, expected_problem):
    objects, problems = read_labels("labels.json", create_coco(segmentation=RLE, **fields))
    assert objects.states.tolist() == [expected_state]
    assert problems.startswith(expected_problem)


def test_coco_negative_size_is_reordered(read_labels):
    objects, problems = read_labels("labels.json", create_coco(bbox=[30, 4, -20, 10]))
    assert (objects.boxes.tolist(), problems) == ([BOX], "box has swapped corners: reordered")


def test_normalized_coordinates_are_rejected(read_labels):
    with pytest.raises(InputError, match=r"images\[0\]: all box coordinates are in \[0, 1\]"):
        read_labels("labels.json", create_coco(bbox=[0.1, 0.2, 0.5, 0.8]))


@pytest.mark.parametrize(("category_id", "expected_ids"), [(1, (1, 2)), (0, (0, 1, 2))])
def test_coco_parent_category_is_dropped_if_unused(lay_out, category_id, expected_ids):
    categories = [
        {"id": 0, "name": "pets", "supercategory": "none"},
        {"id": 1, "name": "cat", "supercategory": "pets"},
        {"id": 2, "name": "dog", "supercategory": "pets"},
    ]
    labels = create_coco(category_id=category_id) | {"categories": categories}
    dataset = open_data(lay_out({"a.jpg": None, "labels.json": labels}))
    assert dataset.category_ids == expected_ids
    assert len(dataset.problems) == 3 - len(expected_ids)


@pytest.mark.parametrize(
    "file_name",
    [
        "images/0a1b2c3d__a b.jpg",
        "..\\media\\upload\\4\\0a1b2c3d-a b.jpg",
        "images/12345678__0a1b2c3d-a%20b.jpg",
        "/data/local-files/?d=review/images/default/a%20b.jpg",
    ],
)
def test_label_studio_file_names_resolve(lay_out, file_name):
    files = {
        "images/default/a b.jpg": None,
        "annotations/instances_default.json": create_coco(file_name),
    }
    assert open_data(lay_out(files)).read(0).source.file == "a b.jpg"


def test_prefixed_image_takes_precedence(lay_out):
    files = {
        "a.jpg": None,
        "0a1b2c3d__a.jpg": None,
        "labels.json": create_coco("x/0a1b2c3d__a.jpg"),
    }
    assert open_data(lay_out(files)).read(0).source.file == "0a1b2c3d__a.jpg"


def test_date_prefix_is_not_a_hash(read_labels):
    with pytest.raises(InputError, match="its image '20240131-a' is missing"):
        read_labels("labels.json", create_coco("20240131-a.jpg"))


@pytest.mark.parametrize(("suffix", "content"), [("txt", YOLO_BOX), ("xml", create_voc())])
def test_label_file_names_resolve(lay_out, suffix, content):
    image_stems = {"0a1b2c3d__a": "a", "b.png": "b.png", "c.jpg": "c", "%C3%A9": "é"}
    files = {f"{name}.{suffix}": content for name in image_stems}
    files |= {f"{name}.jpg": None for name in [*image_stems.values(), "b"]}
    names = {example.source.file for example in open_data(lay_out(files))}
    assert names == {f"{name}.jpg" for name in image_stems.values()}


@pytest.mark.parametrize(
    ("content", "expected_box", "expected_point_count"),
    [
        (VOC_BOX + VOC_ATTRIBUTE.format("rotation", 60), [10.67, 0, 29.33, 20.16], 4),
        (VOC_BOX + VOC_POLYGON, BOX, 3),
        (VOC_POLYGON, [10.5, 4.5, 29.5, 13.5], 3),
    ],
)
def test_voc_shapes(read_labels, content, expected_box, expected_point_count):
    objects, _ = read_labels("a.xml", create_voc(content))
    np.testing.assert_allclose(objects.boxes[0], expected_box, atol=0.01)
    assert len(objects.shapes[0].parts[0]) == expected_point_count


def test_voc_robndbox_rotates_clockwise(read_labels):
    content = "<robndbox><cx>30</cx><cy>20</cy><w>20</w><h>10</h><angle>0.6435</angle></robndbox>"
    objects, _ = read_labels("a.xml", create_voc(content))
    expected = [[25, 10], [41, 22], [35, 30], [19, 18]]
    np.testing.assert_allclose(objects.shapes[0].parts[0], expected, atol=0.01)


@pytest.mark.parametrize(
    ("content", "expected_state", "expected_problem"),
    [
        (f"{VOC_BOX}<difficult>Unspecified</difficult>", State.POSITIVE, ""),
        (VOC_BOX + VOC_ATTRIBUTE.format("ignore", "True"), State.IGNORE, ""),
        (f"{VOC_BOX}<polygon><pt/></polygon>", State.POSITIVE, "<polygon> has no"),
        (VOC_BOX.replace(">30<", ">11<").replace("<xmin>11", "<xmin>30"), State.POSITIVE, "box"),
    ],
)
def test_voc_box_variants(read_labels, content, expected_state, expected_problem):
    objects, problems = read_labels("a.xml", create_voc(content))
    assert (objects.boxes.tolist(), objects.states.tolist()) == ([BOX], [expected_state])
    assert problems.startswith(expected_problem)


def test_voc_ambiguous_rotation_is_rejected(read_labels):
    with pytest.raises(InputError, match="object 1: <angle> is 30"):
        read_labels("a.xml", create_voc(f"{VOC_BOX}<angle>30</angle>"))


@pytest.mark.parametrize("encoding", ["GBK", "Shift_JIS", "utf8", "utf-16"])
def test_xml_declared_encoding(lay_out, encoding):
    content = f"<?xml version='1.0' encoding='{encoding}'?>{create_voc(class_name='猫')}"
    source = lay_out({"a.jpg": None, "a.xml": content.encode(encoding)})
    assert open_data(source).classes == ("猫",)


def test_voc_list_with_suffixes_and_presence_flags(lay_out, tmp_path):
    image_stems = ["a", "b", "photo 1", "photo"]
    files = {f"JPEGImages/{name}.jpg": None for name in image_stems}
    files |= {f"Annotations/{name}.xml": create_voc() for name in image_stems}
    source = lay_out(files | {"ImageSets/Main/cat_val.txt": "a.jpg -1\r\nb  1\r\nphoto 1"})
    import_data(source, tmp_path / "records", split="cat_val")
    names = [example.source.file for example in open_data(tmp_path / "records")]
    assert names == ["a.jpg", "b.jpg", "photo 1.jpg"]


@pytest.mark.parametrize("keypoints", ["0.4 0.5 1", "0.4 0.5 2 0 0 0", "0.4 0.5 2 0 0 0 0.6 0.5 1"])
def test_yolo_keypoints_without_kpt_shape(read_labels, keypoints):
    objects, problems = read_labels("a.txt", f"{YOLO_BOX} {keypoints}\n{YOLO_BOX}\n" * 2)
    assert objects.boxes.tolist() == [[15, 15, 45, 25]] * 4
    assert "keypoints" in problems


def test_yolo_ambiguous_keypoints_are_rejected(read_labels):
    with pytest.raises(InputError, match=r"line 1: can be a polygon or .*kpt_shape"):
        read_labels("a.txt", f"{YOLO_BOX} 0.4 0.5 2")


def test_yolo_tracked_triangles_stay_polygons(read_labels):
    objects, _ = read_labels("a.txt", "0 0 0 0.5 0 0.5 1 2\n0 0 0 0.5 0 0.5 1 3")
    assert (objects.boxes.tolist(), objects.tracks.tolist()) == ([[0, 0, 30, 40]] * 2, [2, 3])


def test_yolo_split_without_label_files_is_not_background(lay_out, tmp_path):
    files = {"train/a.jpg": None, "train/a.txt": YOLO_BOX, "val/b.jpg": None}
    source = lay_out(files | {"data.yaml": "train: train\nval: val\nnames: [cat]"})
    with pytest.raises(InputError, match="found no images to use; image has no labels"):
        import_data(source, tmp_path / "records", split="val")
    assert import_data(source, tmp_path / "records", split="val", unlabelled=True).images == 1


def test_transient_read_error_is_not_an_input_error(lay_out, monkeypatch):
    source = lay_out({"a.jpg": None, "a.txt": YOLO_BOX})

    def raise_timeout(*_args, **_kwargs):
        raise TimeoutError

    monkeypatch.setattr(type(epath.Path(source)), "open", raise_timeout)
    with pytest.raises(TimeoutError):
        clues.head(epath.Path(source / "a.txt"))
    with pytest.raises(TimeoutError):
        text_lines.read(epath.Path(source / "a.txt"))


def test_receipt_text_is_not_parsed_as_points(read_labels):
    texts = ["4, HIGH ST,LEEDS", "52,34, PARK LANE", "9.00"]
    objects, _ = read_labels("a.txt", "\n".join(f"10,4,30,4,30,14,10,14,{text}" for text in texts))
    assert objects.boxes.tolist() == [BOX] * 3
