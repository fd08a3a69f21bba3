import numpy as np
import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError

CAT, DOG = "0 0.5 0.5 0.5 0.25", "1 0.25 0.5 0.5 1"
NAMES, YAML = "cat\ndog\n", "names: [cat, dog]\n"


def held(dataset):
    return [[dataset.classes[n] for n in example.objects.classes] for example in dataset]


def test_boxes_polygons_and_tracks(lay_out):
    text = f"\ufeff{CAT}\r\n\r\n1.0\t0 0 5e-1 0  0.5 1 \r\n{DOG} 7"
    files = {"é 1.JPG": None, "é 1.txt": text, "b.jpg": None, "b.txt": "", "c.jpg": None}
    dataset = open_data(lay_out(files | {"classes.txt": "\ufeffcat\r\n\r\nbig dog \r\n"}))
    background, example = dataset
    assert (dataset.classes, dataset.category_ids) == (("cat", "big dog"), (0, 1))
    assert example.objects.boxes.tolist() == [[15, 15, 45, 25], [0, 0, 30, 40], [0, 0, 30, 40]]
    assert example.objects.shapes[1].parts[0].tolist() == [[0, 0], [30, 0], [30, 40]]
    assert example.objects.tracks.tolist() == [-1, -1, 7]
    assert len(background.objects) == 0
    assert [own.kind for own in dataset.problems] == ["image has no labels: left out"]


@pytest.mark.parametrize(
    ("images", "labels", "others"),
    [
        ("images/{}", "labels/{}", {"a.yaml": f"train: images/train\nval: images/val\n{YAML}"}),
        (
            "x/{}/images",
            "x/{}/labels",
            {"x/data.yaml": f"train: ../train/images\nval: ../val/images\ntest: ../test\n{YAML}"},
        ),
        (
            "images/{}-day",
            "labels/{}-day",
            {"data.yaml": f"train: [/old/images/train-day]\nval: C:\\old\\val-day\\\n{YAML}"},
        ),
        (
            "images/{}",
            "labels/{}",
            {"data.yaml": "train: a.txt\nval: b.txt\nnames:\n  1: dog\n  0: cat"}
            | {"a.txt": "./images/train/1.jpg", "b.txt": "data/images/val/1.jpg"},
        ),
        (
            "obj_{}_data",
            "obj_{}_data",
            {f"{own}.txt": f"data/obj_{own}_data/1.jpg" for own in ("train", "val")}
            | {"obj.names": NAMES},
        ),
        ("{}", "{}", {"train/_darknet.labels": "dog\ncat", "val/_darknet.labels": NAMES}),
    ],
)
def test_usual_layouts(lay_out, tmp_path, images, labels, others):
    files = {"README.txt": "2 splits"}
    for split, line in (("train", CAT), ("val", DOG)):
        files |= {f"{images.format(split)}/1.jpg": None, f"{labels.format(split)}/1.txt": line}
    source = lay_out(files | others)
    assert import_data(source, tmp_path / "out", split="val").problems == ()
    dataset = open_data(tmp_path / "out")
    assert held(dataset) == [["dog"]]
    assert dataset.read(0).image == (source / images.format("val") / "1.jpg").read_bytes()
    with pytest.raises(InputError, match=r"several splits.*train, val$"):
        open_data(source)


def test_any_part_of_an_export_finds_its_names(lay_out, tmp_path):
    files = {"train/images/a.jpg": None, "train/labels/a.txt": DOG}
    source = lay_out(
        files | {"notes.json": {}, "data.yaml": "train: train/images\nnames: [yes, no]"}
    )
    assert held(open_data(source / "data.yaml")) == held(open_data(source / "train")) == [["no"]]
    for number, labels in enumerate(["train/labels", "data.yaml", "."]):
        import_data(source / "train/images", tmp_path / str(number), labels=source / labels)
        assert held(open_data(tmp_path / str(number))) == [["no"]]


def test_a_stated_split_has_background_and_leaves_out_the_rest(lay_out):
    files = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"]) | {"a.txt": CAT, "c.txt": CAT}
    dataset = open_data(lay_out(files | {"obj.names": NAMES, "train.txt": "a.jpg\nb.jpg"}))
    assert held(dataset) == [["cat"], []]
    locations = [problem.place.rpartition("/")[2] for problem in dataset.problems]
    assert locations == ["c.txt", "b.jpg", "source"]


def test_labels_without_names_are_not_passed_over_but_captions_are(lay_out):
    assert open_data(lay_out({"a.jpg": None, "a.txt": b"2 caf\xe9s"})).classes == ()
    dataset = open_data(lay_out({"a.txt": " ".join(f"{float(own):e}" for own in DOG.split())}))
    assert (dataset.classes, dataset.category_ids) == (("1",), (1,))
    with pytest.raises(InputError, match="not UTF-8"):
        open_data(lay_out({"a.txt": DOG.encode("utf-16")}))


@pytest.mark.parametrize("files", [{"labels/b.txt": CAT}, {"b.txt": CAT, "obj.names": NAMES}])
def test_labels_that_fit_no_image_are_not_passed_over(lay_out, files):
    with pytest.raises(InputError, match="its image 'b' is missing"):
        open_data(lay_out({"a.jpg": None} | files))


def test_labels_refer_to_the_upright_image(lay_out, picture):
    (example,) = open_data(lay_out({"a.jpg": picture(orientation=6), "a.txt": DOG}))
    assert example.objects.boxes.tolist() == [[0, 0, 20, 60]]


def test_keypoints_are_no_polygon(lay_out):
    files = {"a.jpg": None, "a.txt": f"{DOG} 0.9 0.9", "data.yaml": f"kpt_shape: [1, 2]\n{YAML}"}
    (example,) = open_data(lay_out(files))
    assert (example.objects.boxes.tolist(), example.objects.shapes[0]) == ([[0, 0, 30, 40]], None)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": "\n0 0.5 0.5 0.5"}, r"a\.txt, line 2: expected numbers"),
        ({"a.txt": CAT.replace(".", ",")}, "line 1: expected numbers"),
        ({"a.txt": "0 30 20 10 10"}, "has 30, but coordinates are fractions"),
        ({"a.txt": f"{CAT} 0.87"}, "detections with scores"),
        ({"a.txt": "2 0.5 0.5 0.5 0.5"}, "class 2 is not among the 2"),
        ({"b.txt": CAT}, r"b\.txt: its image 'b' is missing"),
        ({"a.png": None}, r"could be a\.jpg or a\.png"),
        ({"classes.txt": "dog\ncat"}, "name different classes"),
        ({"data.yaml": "names: [cat"}, "not valid YAML"),
        ({"data.yaml": "names: " + "[" * 600}, "not valid YAML"),
        ({"data.yaml": "a: &a [x, x]\nnames: [*a, *a]"}, "names must hold text"),
    ],
)
def test_broken_files(lay_out, files, cause):
    with pytest.raises(InputError, match=cause):
        open_data(lay_out({"a.jpg": None, "a.txt": CAT, "data.yaml": YAML} | files))


def test_four_real_formats_hold_the_same_objects(real_data, tmp_path):
    def objects(labels):
        root = real_data / "formats/four-ways"
        import_data(root / "images", tmp_path / labels, labels=root / labels)
        dataset = open_data(tmp_path / labels)
        rows = sorted(
            (example.source.file, dataset.classes[number], *box[::-1].round().tolist())
            for example in dataset
            for number, box in zip(example.objects.classes, example.objects.boxes, strict=True)
        )
        return [row[:2] for row in rows], np.array([row[:1:-1] for row in rows])

    names, boxes = objects("coco_format_v1")
    assert len(names) == 273
    # The tool that made the other three did not convert VOC's near corner, which counts from 1.
    for labels, shift in (("cvat_format", 0), ("yolo_format", 0), ("pascalvoc_format", 1)):
        own_names, own_boxes = objects(labels)
        assert own_names == names
        np.testing.assert_array_equal(own_boxes, (boxes - [shift, shift, 0, 0]).clip(0))


def test_images_beside_the_only_split_are_unlabelled(lay_out):
    files = {"images/train/a.jpg": None, "labels/train/a.txt": CAT, "images/more/b.jpg": None}
    source = lay_out(files | {"classes.txt": NAMES})
    assert len(open_data(source, unlabelled=True)) == 2
    assert [own.kind for own in open_data(source).problems] == ["image has no labels: left out"]
