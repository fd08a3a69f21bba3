"""The job around the finder."""

import json

import cv2
import numpy as np
import pytest

from s4jax import files
from s4jax.data import images
from s4jax.errors import InputError
from s4jax.selftrain.predict import predict
from tests import toy
from tests.interruption import interrupt_publishing

pytestmark = pytest.mark.usefixtures("one_device")

ENCODED = [example.image for example in toy.shapes("predict", 5)]


def film(path):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 12.5, (128, 96))
    for encoded in ENCODED:
        writer.write(images.decode(encoded)[:96])
    writer.release()


def test_a_folder_of_images_and_clips_with_a_bad_one(model, tmp_path, anywhere):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.jpg").write_bytes(ENCODED[0])
    (folder / "bad.mp4").write_bytes(b"no video")
    film(folder / "good.avi")
    outcome = predict(model, [folder], anywhere / "out", drawings=True)

    found = json.loads((anywhere / "out/results.json").read_bytes())
    frames = {("good.avi", number) for number in range(5)}
    assert {(each["file_name"], each.get("frame")) for each in found} == {("a.jpg", None), *frames}
    assert (outcome.images, outcome.detections) == (6, len(found))
    assert "clip is unreadable: skipped\n  bad.mp4" in str(outcome)

    assert (anywhere / "out/drawings/a.jpg").exists()
    (copy := tmp_path / "drawn.mp4").write_bytes(
        (anywhere / "out/drawings/good.avi.mp4").read_bytes()
    )
    drawn = cv2.VideoCapture(str(copy))
    assert (drawn.get(cv2.CAP_PROP_FRAME_COUNT), drawn.get(cv2.CAP_PROP_FPS)) == (5, 12.5)
    plain = cv2.VideoCapture(str(folder / "good.avi")).read()[1]
    assert np.abs(drawn.read()[1].astype(int) - plain).mean() > 10


def test_a_bad_file_among_files_is_listed_and_the_rest_go_on(model, tmp_path):
    paths = [tmp_path / f"{number}.jpg" for number in range(6)]
    for path, content in zip(paths, [*ENCODED, b"no image"], strict=True):
        path.write_bytes(content)
    film(tmp_path / "clip.avi")
    outcome = predict(model, [*paths, tmp_path / "clip.avi"], tmp_path / "out", format="icdar")
    assert "5.jpg" in str(outcome)
    assert outcome.images == len(list((tmp_path / "out").rglob("res_*.txt"))) == 10


def test_with_nothing_readable_nothing_is_written(model, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(b"no video")
    with pytest.raises(InputError, match=r"bad\.mp4"):
        predict(model, [tmp_path / "bad.mp4"], tmp_path / "out", drawings=True)
    assert not list(tmp_path.glob("out/*"))
    with pytest.raises(InputError, match="not empty"):
        predict(model, [tmp_path / "bad.mp4"], tmp_path)


@pytest.mark.parametrize("input_directory", ["project/drawings", "photos"])
def test_a_users_drawings_directory_is_not_overwritten(model, tmp_path, input_directory):
    for directory in ("project/drawings", "photos"):
        files.publish(tmp_path / directory / "a.jpg", ENCODED[0])
    with pytest.raises(InputError, match="not empty"):
        predict(model, [tmp_path / input_directory], tmp_path / "project", drawings=True)
    assert (tmp_path / "project/drawings/a.jpg").read_bytes() == ENCODED[0]


def test_an_interrupted_job_reruns_and_colliding_names_keep_both_drawings(model, tmp_path):
    for name, content in zip(("a.png", "a.png.jpg"), ENCODED, strict=False):
        (tmp_path / name).write_bytes(content)
    output_directory = tmp_path / "out"
    with interrupt_publishing(output_directory / "results.json"):
        predict(model, [tmp_path], output_directory, drawings=True)
    assert predict(model, [tmp_path], output_directory, drawings=True).images == 2
    assert files.names(output_directory) == ["drawings", "results.json"]
    assert files.names(output_directory / "drawings") == ["a.png-2.jpg", "a.png.jpg"]
