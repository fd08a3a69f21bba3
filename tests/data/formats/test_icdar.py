import shutil

import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State

CORNERS = "1,2,20,4,19,12,0,10"


def test_words_regions_and_background(lay_out):
    words = ["100,000", "###", '"###"', "Latin,###", "#1"]
    labels = "\ufeff" + "".join(f"{CORNERS},{word}\r\n\r\n" for word in words)
    images = dict.fromkeys(["img_10.jpg", "img_2.JPG", "img_3.jpg"])
    dataset = open_data(lay_out(images | {"gt/gt_img_2.txt": labels, "gt/gt_img_10.txt": ""}))
    first, background = dataset
    assert dataset.classes == ("text",)
    assert first.objects.states.tolist() == [State.POSITIVE, *[State.IGNORE] * 3, State.POSITIVE]
    assert first.objects.boxes[0].tolist() == [0, 2, 20, 12]
    assert first.objects.shapes[0].parts[0].tolist() == [[1, 2], [20, 4], [19, 12], [0, 10]]
    assert (background.source.file, len(background.objects)) == ("img_10.jpg", 0)
    (problem,) = dataset.problems
    assert problem.kind == "image has no labels: left out"
    assert problem.place.endswith("img_3.jpg")


def test_splits_never_borrow_each_others_images(lay_out, tmp_path):
    source = lay_out(
        {
            "ch4_training_images/img_1.jpg": None,
            "ch4_test_images/img_1.jpg": None,
            "ch4_training_gt/gt_img_1.txt": f"{CORNERS},a",
            "Challenge4_Test_Task1_GT/gt_img_1.txt": "",
        }
    )
    assert import_data(source, tmp_path / "train", split="train").objects == 1
    assert import_data(source, tmp_path / "test", split="test").objects == 0
    with pytest.raises(InputError, match=r"several splits.*test, train"):
        open_data(source)
    shutil.rmtree(source / "ch4_test_images")
    with pytest.raises(InputError, match=r"gt_img_1\.txt: its image 'img_1' is missing"):
        import_data(source, tmp_path / "other", split="test")


def test_the_real_test_split(real_data, tmp_path):
    summary = import_data(real_data / "icdar2015", tmp_path, split="test")
    assert (summary.images, summary.objects, summary.ignored) == (500, 2077, 3153)


def test_the_real_validation_images(real_data, tmp_path):
    root = real_data / "icdar2015"
    labels = root / "ch4_training_localization_transcription_gt"
    import_data(root, tmp_path, split="train", rows=slice(900, None))
    # Importing onto finished records succeeds only if the result is the same.
    import_data(root / "ch4_training_images", tmp_path, labels=labels, rows=slice(900, None))
    files = [example.source.file for example in open_data(tmp_path)]
    assert files == [f"img_{number}.jpg" for number in range(901, 1001)]


def test_a_splits_name_inside_a_word_makes_no_split(lay_out):
    images = dict.fromkeys(["festival/a.jpg", "latest/b.jpg"])
    labels = dict.fromkeys(["festival/gt_a.txt", "latest/gt_b.txt"], f"{CORNERS},word")
    assert len(open_data(lay_out(images | labels))) == 2
