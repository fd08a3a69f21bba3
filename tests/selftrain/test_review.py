import io
import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from s4jax.data import images, records
from s4jax.data.sources import import_data
from s4jax.errors import InputError
from s4jax.geometry import rle
from s4jax.geometry.shapes import Bitmap
from s4jax.selftrain.review import GUIDE, IMAGES, LABELS, doubt, review
from s4jax.structures import Example, Objects, Origin, Source, State
from tests.interruption import interrupt_publishing

CLASSES, IDS = ("cat", "<b>"), (7, 90)
JPEG = images.encode(np.zeros((40, 60, 3), np.uint8))
BOX, OTHER = [10, 10, 30, 30], [35, 5, 55, 25]


def mine(folder, *labelled, image=JPEG):
    examples = (Example(image, 40, 60, source, objects) for source, objects in labelled)
    return records.write(folder / "mined", examples, CLASSES, IDS).name


def found(boxes, **columns):
    return Objects.of(boxes, **{"origins": Origin.DETECTOR} | columns)


def imported(folder):
    import_data(folder / "out", folder / "back")
    return records.read(folder / "back")


def test_names_are_safe_and_sort_by_doubt(tmp_path):
    sources = [Source(f"../{i}/$(x) é\udcff.mp4", frame=3) for i in range(12)]
    labelled = [(source, found(BOX, scores=1 - i / 20)) for i, source in enumerate(sources)]
    assert review(mine(tmp_path, *labelled), tmp_path / "out", count=11) == 11
    listed = json.loads((tmp_path / "out" / LABELS).read_text())["images"]
    names = sorted(path.name for path in (tmp_path / "out" / IMAGES).iterdir())
    assert names == [each["file_name"] for each in listed]
    assert names[0] == "01-_x_000003.jpg"
    assert [each["source"] for each in listed] == [str(each) for each in sources[:0:-1]]


def test_doubt_is_the_expected_number_of_corrections():
    assert doubt(found([BOX] * 3, scores=[0.9, 0.3, 0.99], states=list(State))) == pytest.approx(
        0.9
    )
    assert doubt(found(BOX, origins=Origin.TRACKER)) == 0.5
    assert doubt(found(BOX, scores=0.99, selector=[0.75, 0.25, 0])) == 0.25


def test_an_edit_comes_back_and_what_was_no_positive_does_not(anywhere):
    objects = found([BOX, OTHER, BOX, BOX], classes=[0, 0, 1, 1], states=[0, 0, 1, 2], scores=0.5)
    mined = mine(anywhere, (Source("a.jpg"), objects), (Source("b.jpg"), objects[3:]))
    review(mined, out := anywhere / "out")
    labels = json.loads((out / LABELS).read_text())
    assert [each["state"] for each in labels["images"][0]["left_out"]] == [
        "ignore",
        "hard_negative",
    ]
    assert "2 positive, 1 ignore, 1 hard negative" in (out / GUIDE).read_text()
    kept, _ = labels["annotations"]
    assert (kept["score"], kept["attributes"], kept["segmentation"]) == (
        0.5,
        {"origin": "detector"},
        [],
    )

    labels["annotations"] = [kept | {"category_id": 90, "bbox": [12, 10, 20, 20]}]
    (out / LABELS).write_text(json.dumps(labels))
    with pytest.raises(InputError, match=r"not empty.*annotations/"):
        review(mined, out)
    back = imported(anywhere)
    assert (back.classes, back.category_ids, back.problems) == (CLASSES, IDS, ())
    first, second = back
    assert (first.image, len(second.objects)) == (JPEG, 0)
    assert first.objects.boxes.tolist() == [[12, 10, 32, 30]]
    assert (first.objects.classes[0], first.objects.origins[0]) == (1, Origin.HUMAN)


def test_a_mask_becomes_polygons_over_the_same_pixels(tmp_path):
    pixels = np.zeros((20, 20), bool)
    pixels[:8, :15] = pixels[:20, :5] = pixels[14:, 12:] = True
    masks = [Bitmap(pixels, 10, 10), Bitmap(np.zeros((3, 3), bool), 35, 5)]
    mined = mine(tmp_path, (Source("a.jpg"), found([BOX, OTHER], shapes=masks)))
    review(mined, tmp_path / "out")
    polygons, empty = imported(tmp_path).read(0).objects.shapes
    assert rle.encode(polygons, 40, 60) == rle.encode(masks[0], 40, 60)
    assert (len(polygons.parts), empty) == (2, None)
    review(mined, tmp_path / "boxes", masks=False)
    annotations = json.loads((tmp_path / "boxes" / LABELS).read_text())["annotations"]
    assert [each["segmentation"] for each in annotations] == [[], []]


def test_a_turned_photo_is_written_upright(tmp_path):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (40, 60)).save(file, "JPEG", exif=exif)
    review(mine(tmp_path, (Source("a.jpg"), found(BOX)), image=file.getvalue()), tmp_path / "out")
    back = imported(tmp_path).read(0)
    assert images.header(back.image) == images.Header((40, 60), 1)
    assert back.objects.boxes.tolist() == [BOX]


def test_an_interrupted_call_goes_on_and_bad_input_writes_nothing(tmp_path):
    mined, out = mine(tmp_path, (Source("a.jpg"), found(BOX))), tmp_path / "out"
    unlabelled = mine(tmp_path / "bare", (Source("a.jpg"), Objects.of()))
    for arguments, message in {
        (mined, out, 0): "at least 1",
        (unlabelled, out): "no labels",
    }.items():
        with pytest.raises(InputError, match=message):
            review(*arguments)
    assert not out.exists()
    with interrupt_publishing(out / LABELS):
        review(mined, out)
    assert (out / GUIDE).exists()
    assert review(mined, out) == 1


def test_uncertain_positives_are_shown_and_not_prefilled(tmp_path):
    objects = found(
        [BOX] * 5,
        scores=[0.9, 0.02, 0.6, 0.02, 0.2],
        selector=[[p, 0, 1 - p] for p in (0.8, 0.3, 0.4, 0.6, np.nan)],
    )
    review(mine(tmp_path, (Source("a.jpg"), objects)), tmp_path / "out")
    labels = json.loads((tmp_path / "out" / LABELS).read_text())
    assert [entry["score"] for entry in labels["annotations"]] == pytest.approx([0.9, 0.2])
    assert [entry["state"] for entry in labels["images"][0]["left_out"]] == ["ignore"] * 3
    assert "2 positive, 3 ignore" in (tmp_path / "out" / GUIDE).read_text()


def test_zero_based_category_ids_are_written_from_one(tmp_path):
    example = Example(JPEG, 40, 60, Source("a.jpg"), found([BOX, OTHER], classes=[0, 1]))
    records.write(tmp_path / "mined", [example], CLASSES, (0, 1))
    review(tmp_path / "mined", tmp_path / "out")
    labels = json.loads((tmp_path / "out" / LABELS).read_text())
    assert labels["categories"] == [{"id": 1, "name": "cat"}, {"id": 2, "name": "<b>"}]
    assert [entry["category_id"] for entry in labels["annotations"]] == [1, 2]
    assert imported(tmp_path).read(0).objects.classes.tolist() == [0, 1]
