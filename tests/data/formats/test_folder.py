import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError

HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"


def test_natural_order_and_junk(lay_out, picture):
    junk = dict.fromkeys([".DS_Store", "._2.jpg", "Thumbs.db", "__MACOSX/2.jpg"], b"junk")
    wanted = ["2.JPG", "10.jpg", "[day] 9/é 1.jpg", "[day] 10/a.jpg", "png.jpg"]
    files = dict.fromkeys(reversed(wanted)) | {"png.jpg": picture(format="PNG"), "notes.xml": ""}
    source = lay_out(files | junk)
    dataset = open_data(source)
    assert [example.source.file for example in dataset] == wanted
    assert dataset.classes == ()
    assert [problem.place for problem in dataset.problems] == [str(source / "notes.xml")]


def test_one_image_is_turned_upright(lay_out, picture):
    (example,) = open_data(lay_out({"a.jpg": picture(orientation=6), "b.jpg": None}) / "a.jpg")
    assert (example.source.file, example.height, example.width) == ("a.jpg", 60, 40)


def test_a_subfolder_is_a_split(lay_out, tmp_path):
    source = lay_out(dict.fromkeys(["day/1.jpg", "night/1.jpg", "night/2.jpg"]))
    assert import_data(source, tmp_path / "out", split="night").images == 2


def test_a_folder_without_images(lay_out):
    with pytest.raises(InputError, match="found no images"):
        open_data(lay_out({"notes.txt": ""}))


def test_heic_photos_are_rejected_by_name(lay_out, footage):
    with pytest.raises(InputError, match=r"a\.HEIC: HEIC is not supported; convert"):
        open_data(lay_out({"a.HEIC": HEIC, "a.avi": footage}), unlabelled=True)


def test_converted_copy_replaces_its_original(lay_out, picture):
    dataset = open_data(lay_out({"a.HEIC": HEIC, "a.jpg": None, "b.avif": picture(format="AVIF")}))
    assert [example.source.file for example in dataset] == ["a.jpg", "b.avif"]
    assert [problem.place[-6:] for problem in dataset.problems] == ["a.HEIC"]
