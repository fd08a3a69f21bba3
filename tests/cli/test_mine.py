"""Mining a video with another detector's results."""

import json

import cv2
import numpy as np
import pytest

from s4jax import files
from s4jax.config import MiningConfig
from s4jax.data import pools, records, video
from s4jax.structures import Origin

SEEN = [t for t in range(12) if t != 6]


@pytest.fixture
def command(tmp_path):
    """A patch moves right by two pixels a frame."""
    patch = np.random.default_rng(0).integers(256, size=(5, 5, 3), dtype=np.uint8)
    writer = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (96, 64))
    for t in range(12):
        pixels = np.zeros((64, 96, 3), np.uint8)
        pixels[20:40, 10 + 2 * t : 30 + 2 * t] = patch.repeat(4, axis=0).repeat(4, axis=1)
        writer.write(pixels)
    writer.release()
    pool = f"--pool={tmp_path}/a.avi"
    return ["mine", "--config=demo", pool, "--classes=patch", f"--out={tmp_path}/out"]


def assert_the_gap_was_mined(folder):
    (example,) = records.read(folder)
    assert (example.source.frame, example.objects.origins.tolist()) == (6, [Origin.TRACKER])
    np.testing.assert_allclose(example.objects.boxes, [[22, 20, 42, 40]], atol=1e-3)


def test_mot_text_at_another_size_and_with_raw_scores(s4jax, command, tmp_path):
    lines = [f"{t + 1}, -1, {200 + 40 * t}, 400, 400, 400, 80, -1, -1, -1" for t in SEEN]
    (tmp_path / "det.txt").write_text("\ufeffframe,id\r\n" + "\r\n".join(lines) + "\r\n\r\n")
    command += [f"--detections={tmp_path}/det.txt"]
    assert "--frame_size" in s4jax(*command, status=2)
    assert "--score_range" in s4jax(*command, "--frame_size=1920x1280", status=2)
    s4jax(*command, "--frame_size=1920x1280", "--score_range=0,100")
    assert_the_gap_was_mined(tmp_path / "out")


def test_coco_results_name_the_clip_and_the_frame(s4jax, command, tmp_path):
    common = {"file_name": "a.avi", "category_id": 1, "score": 0.8}
    found = [common | {"frame": t, "bbox": [10 + 2 * t, 20, 20, 20]} for t in SEEN]
    (tmp_path / "found.json").write_text(json.dumps(found))
    s4jax(*command, f"--detections={tmp_path}/found.json")
    assert_the_gap_was_mined(tmp_path / "out")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0,1,1,1,5,5,1", "no frame 0"),
        ("1,1,1,1,5", "seven numbers"),
        ("1,1,1,1,5,nan,1", "not a box"),
    ],
)
def test_a_bad_line_is_named(s4jax, command, tmp_path, line, message):
    (tmp_path / "det.txt").write_text(f"1,1,1,1,5,5,1\n{line}\n")
    error = s4jax(*command, f"--detections={tmp_path}/det.txt", status=2)
    assert "line 2" in error
    assert message in error


def test_a_fleet_in_a_bucket_lists_a_bad_clip_and_each_worker_opens_its_own(
    s4jax, command, tmp_path, bucket, monkeypatch
):
    clip = (tmp_path / "a.avi").read_bytes()
    for name, content in {
        "a.avi": clip,
        "b.mp4": b"junk",
        "c.avi": clip[: len(clip) * 3 // 4],
    }.items():
        files.publish(bucket / "videos" / name, content)
    common = {"file_name": "a.avi", "category_id": 1, "score": 0.8}
    found = [common | {"frame": t, "bbox": [10 + 2 * t, 20, 20, 20]} for t in SEEN]
    files.write_json(bucket / "found.json", found)
    command += [f"--pool={bucket}/videos", f"--detections={bucket}/found.json"]
    command += [f"--out={bucket}/out"]
    s4jax(*command, "--shard=2/5")
    assert "missing: 0, 1" in s4jax("inspect", bucket / "out", status=2)
    s4jax(*command, "--shard=0/5")
    s4jax(*command, "--shard=0/5")
    s4jax(*command, "--shard=1/5")
    listed = s4jax("inspect", bucket / "out")
    assert "clip is unreadable: skipped\n  b.mp4" in listed
    assert "clip may be cut short: what decodes is used\n  c.avi" in listed
    assert_the_gap_was_mined(bucket / "out")

    opened, open_clip = [], video.Footage.open
    monkeypatch.setattr(video.Footage, "open", lambda x: opened.append(x.name) or open_clip(x))
    pools.parts(pools.open_pool(bucket / "videos", MiningConfig()), 60, None)[2]()
    assert opened == ["a.avi", "c.avi"]
