import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State

BOX = "<bndbox><xmin>1</xmin><ymin>3.5</ymin><xmax>60</xmax><ymax>9</ymax></bndbox>"
PERSON = f"""<annotation><size><width>60</width><height>40</height></size>
<object><part><name>head</name>{BOX.replace("60", "9")}</part><name> person </name>{BOX}</object>
<object><name>car</name><difficult>1</difficult>{BOX}</object></annotation>"""
DOG = f"<annotation><object><name>dog</name>{BOX}</object></annotation>"


@pytest.fixture
def source(lay_out):
    return lay_out(
        dict.fromkeys(["JPEGImages/a.jpg", "JPEGImages/b.1.jpg", "JPEGImages/c.jpg"])
        | {
            "SegmentationClass/a.png": None,
            "Annotations/a.xml": PERSON,
            "Annotations/b.1.xml": DOG,
            "ImageSets/Main/train.txt": "\ufeffa\r\n\r\n",
            "ImageSets/Main/pool.txt": "c\nb.1\n",
        }
    )


def test_corners_parts_and_difficult_objects(source, tmp_path):
    import_data(source, tmp_path / "out", split="train")
    dataset = open_data(tmp_path / "out")
    (example,) = dataset
    assert dataset.classes == ("car", "dog", "person")
    assert example.objects.classes.tolist() == [2, 0]
    assert example.objects.boxes.tolist() == [[0, 2.5, 60, 9]] * 2
    assert example.objects.states.tolist() == [State.POSITIVE, State.IGNORE]
    assert dataset.problems == ()


def test_a_pool_needs_no_labels(source, tmp_path):
    import_data(source, tmp_path / "out", split="pool", unlabelled=True)
    assert [own.source.file for own in open_data(tmp_path / "out")] == ["c.jpg", "b.1.jpg"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"Annotations/a.xml": DOG[:-3]}, r"a\.xml: not valid XML.*line 1"),
        ({"Annotations/a.xml": "<annotations/>"}, "not a VOC file"),
        ({"Annotations/a.xml": DOG.replace("3.5", "3,5")}, "object 1: <bndbox/ymin> is '3,5'"),
        ({"Annotations/a.xml": DOG.replace("dog", "")}, "object 1: <name> is missing"),
        ({"Annotations/a.xml": PERSON.replace(">1</d", ">2</d")}, "object 2: <difficult> is '2'"),
        ({"ImageSets/Main/train.txt": "a\nz"}, "line 2: its image 'z' is missing"),
    ],
)
def test_broken_files(source, lay_out, tmp_path, files, cause):
    lay_out(files)
    with pytest.raises(InputError, match=cause):
        import_data(source, tmp_path / "out", split="train")


def test_two_images_for_one_label_file(lay_out):
    with pytest.raises(InputError, match=r"could be a\.jpg or a\.png"):
        open_data(lay_out({"a.jpg": None, "a.png": None, "a.xml": DOG}))


def test_a_real_split(real_data, tmp_path):
    classes = ["car", "chair", "dog"]
    summary = import_data(real_data / "voc07-small", tmp_path, split="labelled", classes=classes)
    assert (summary.images, summary.objects, summary.ignored) == (150, 242, 89)


def test_folders_are_splits_and_records_among_them_are_passed_over(lay_out):
    files = {"train/a.jpg": None, "train/a.xml": PERSON, "valid/a.jpg": None, "valid/a.xml": DOG}
    source = lay_out(files)
    with pytest.raises(InputError, match="several splits"):
        open_data(source)
    for split, classes in {"train": [2, 0], "valid": [1]}.items():
        import_data(source, source / "records" / split, split=split)
        (example,) = open_data(source / "records" / split)
        assert example.objects.classes.tolist() == classes
        assert example.image == (source / split / "a.jpg").read_bytes()
