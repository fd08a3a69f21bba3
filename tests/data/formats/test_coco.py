import json

import numpy as np
import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.geometry.shapes import Bitmap
from s4jax.structures import State


def content(file_name="a.jpg", **changes):
    annotation = {"id": 0, "image_id": 42.0, "category_id": 90, "bbox": [1, 2, 10, 20]}
    crowd = {"iscrowd": 1, "segmentation": {"size": [40, 60], "counts": [42, 3, 2355]}}
    return {
        "images": [{"id": 42, "file_name": file_name, "height": 40, "width": 60}],
        "categories": [{"id": 90, "name": "dog"}, {"id": 7, "name": "car"}],
        "annotations": [
            annotation | {"area": 99.5, "segmentation": [[1, 2, 11, 2, 11, 22]]} | changes,
            annotation | crowd,
        ],
    }


def test_polygons_crowds_areas_and_ids(lay_out):
    dataset = open_data(lay_out({"labels.json": content(), "a.jpg": None}))
    (example,) = dataset
    polygon, crowd = example.objects.shapes
    assert (dataset.classes, dataset.category_ids) == (("car", "dog"), (7, 90))
    assert example.source.id == "42"
    assert example.objects.boxes.tolist() == [[1, 2, 11, 22]] * 2
    assert example.objects.states.tolist() == [State.POSITIVE, State.IGNORE]
    np.testing.assert_array_equal(example.objects.areas, [99.5, np.nan])
    assert polygon.parts[0].tolist() == [[1, 2], [11, 2], [11, 22]]
    assert (crowd.x, crowd.y, crowd.pixels.tolist()) == (1, 2, [[True]] * 3)


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("annotations/instances_{}.json", "{}"),
        ("annotations/{}.json", "images/{}"),
        ("{}/_annotations.coco.json", "{}"),
        ("{}/annotations/instances_default.json", "{}/images"),
    ],
)
def test_usual_layouts(lay_out, tmp_path, labels, images):
    files = {}
    for split in ("train", "val"):
        files |= {labels.format(split): content(), f"{images.format(split)}/a.jpg": None}
    source = lay_out(files)
    import_data(source, tmp_path / "out", split="val")
    expected = (source / images.format("val") / "a.jpg").read_bytes()
    assert open_data(tmp_path / "out").read(0).image == expected
    assert open_data(source / labels.format("val")).read(0).image == expected
    with pytest.raises(InputError, match=r"several splits.*train, val"):
        open_data(source)


@pytest.mark.parametrize("stated", ["C:\\photos\\b\\é.jpg", "./b/é.jpg", "b/e\u0301.JPG"])
def test_file_names_from_other_systems(lay_out, stated):
    source = lay_out({"labels.json": content(stated), "a/é.jpg": None, "b/é.jpg": None})
    assert open_data(source).read(0).source.file == "b/é.jpg"


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (content("b.jpg"), r"images\[0\]: its image 'b' is missing"),
        (content(image_id=5), r"annotations\[0\]: .*no image has the id 5"),
        (content(category_id=5), r"annotations\[0\]: .*no category has the id 5"),
        (content(bbox=[1, 2]), r"annotations\[0\]: .*bbox is \[1, 2\]"),
        (content(segmentation=[1, 2, 3, 4]), "not a list of polygons"),
        (content() | {"images": content()["images"] * 2}, "an earlier image has the id 42"),
        (content() | {"categories": [{"id": 90, "name": None}]}, "category 90 has no name"),
        ({"images": []}, "'categories' is missing"),
        (content()["annotations"], "'categories' is missing"),
        (content() | {"annotations": {"1": {}}}, "annotations: .*expected a list"),
        ("{", "not valid JSON"),
    ],
)
def test_broken_files(lay_out, labels, cause):
    with pytest.raises(InputError, match=rf"labels\.json.*{cause}"):
        open_data(lay_out({"labels.json": labels, "a.jpg": None}))


def test_real_masks(real_data, tmp_path):
    root = real_data / "formats/coco-masks"
    summary = import_data(root, tmp_path, split="val2017")
    assert (summary.images, summary.objects, summary.ignored) == (16, 188, 5)
    stated = json.loads((root / "annotations/instances_val2017.json").read_text())["annotations"]
    shapes = [shape for example in open_data(tmp_path) for shape in example.objects.shapes]
    areas = [shape.pixels.sum() for shape in shapes if isinstance(shape, Bitmap)]
    assert None not in shapes
    runs = [own["segmentation"]["counts"] for own in stated if own["iscrowd"]]
    assert sorted(areas) == sorted(sum(counts[1::2]) for counts in runs)


def test_a_box_that_cvat_rotated_is_turned(lay_out):
    labels = content(bbox=[10, 10, 20, 4], segmentation=[], attributes={"rotation": 90.0})
    (example,) = open_data(lay_out({"labels.json": labels, "a.jpg": None}))
    np.testing.assert_allclose(example.objects.boxes[0], [18, 2, 22, 22], atol=1e-4)


def test_images_that_the_file_does_not_list_are_counted_and_can_be_a_pool(lay_out, tmp_path):
    folder = lay_out({"labels.json": content(), "a.jpg": None, "b.jpg": None})
    assert [own.kind for own in open_data(folder).problems] == ["image has no labels: left out"]
    assert len(open_data(folder, unlabelled=True)) == 2
    chosen = import_data(folder, tmp_path / "out", labels=folder / "labels.json", unlabelled=True)
    assert (chosen.images, chosen.problems[0].count) == (1, 1)


def test_two_spellings_of_an_accent_are_one_class(lay_out, tmp_path):
    labels = content() | {"categories": [{"id": 90, "name": "cafe\u0301"}]}
    folder = lay_out({"labels.json": labels, "a.jpg": None})
    assert import_data(folder, tmp_path / "out", classes=["caf\xe9"]).classes == {"caf\xe9": 1}


def test_another_splits_images_never_stand_in(lay_out, tmp_path):
    labels = {f"annotations/instances_{split}.json": content() for split in ("train", "val")}
    with pytest.raises(InputError, match="its image 'a' is missing"):
        import_data(lay_out(labels | {"train/a.jpg": None}), tmp_path / "out", split="val")


def test_two_entries_for_one_file_are_refused(lay_out):
    labels = content("first/a.jpg")
    labels["images"].append({"id": 43, "file_name": "second/a.jpg"})
    with pytest.raises(InputError, match=r"images\[0\] and images\[1\] are both a\.jpg"):
        open_data(lay_out({"labels.json": labels, "a.jpg": None}))


def test_a_mask_of_another_size_than_its_image_is_refused(lay_out):
    labels = content(segmentation={"size": [20, 30], "counts": [5, 5, 590]})
    with pytest.raises(InputError, match=r"annotations\[0\].*the mask's size is \[20, 30\]"):
        open_data(lay_out({"labels.json": labels, "a.jpg": None}))
