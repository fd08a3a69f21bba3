"""The mining job, with a fake predictor that detects one box in every image."""

import dataclasses
import hashlib
import shutil

import cv2
import numpy as np
import pytest

from s4jax import config as configs
from s4jax import files
from s4jax.cli.main import run
from s4jax.data import images, pools, records
from s4jax.errors import InputError
from s4jax.inference.predictor import Prediction
from s4jax.models.model import Card, Model
from s4jax.selftrain import detection, rounds
from s4jax.selftrain.mine import mine
from s4jax.structures import Detections
from tests import toy

CONFIG = configs.load("demo", {"train.batch_size": 8})
MODEL = Model(Card(CONFIG.model, ("a",), (1,), "coco"), {"w": np.float32([1])})
CROWDED_WIDTH, MISSED_FRAME = 80, 6


@pytest.fixture(autouse=True)
def detected_images(monkeypatch, tmp_path):
    """The predictor misses the box in an image with a bright corner, and flags an image of
    `CROWDED_WIDTH` as truncated."""
    calls = []

    class FakePredictor:
        def __init__(self, *args, **kwargs):
            pass

        def predict(self, inputs):
            for pixels in inputs:
                calls.append(pixels)
                boxes = [] if pixels[0, 0, 0] > 200 else [[30, 20, 50, 40]]
                yield Prediction(Detections.of(boxes, scores=0.9), pixels.shape[1] == CROWDED_WIDTH)

    monkeypatch.setattr(detection, "Predictor", FakePredictor)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return calls


@pytest.fixture
def pool_directory(tmp_path):
    """One clip, in whose `MISSED_FRAME` only the tracker finds the box, and two images."""
    directory = tmp_path / "pool"
    directory.mkdir()
    writer = cv2.VideoWriter(f"{directory}/a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (96, 64))
    texture = np.random.default_rng(0).integers(128, size=(64, 96, 3), dtype=np.uint8)
    for number in range(40):
        pixels = texture.copy()
        pixels[:8, :8] = 255 * (number == MISSED_FRAME)
        writer.write(pixels)
    writer.release()
    for name in ("b.jpg", "c.jpg"):
        (directory / name).write_bytes(images.encode(texture + ord(name[0]) % 2))
    return directory


def open_pool(directory):
    return pools.open_pool(directory, CONFIG.mining)


def list_sources(dataset):
    return [str(example.source) for example in dataset]


def compute_version_1_fingerprint(path):
    content = path.read_bytes()
    header = f"{path.name!r}{[len(content)]!r}".encode() + content[: 2**16]
    return pools.digest([hashlib.sha256(header).hexdigest()])


def test_images_and_clips_in_one_pool_are_both_mined(pool_directory, tmp_path):
    mined = mine(CONFIG, MODEL, open_pool(pool_directory), tmp_path / "out")
    assert list_sources(mined) == ["a.avi, frame 6", "b.jpg", "c.jpg"]


def test_excluded_frames_and_images_are_not_mined(pool_directory, tmp_path, detected_images):
    pool = open_pool(pool_directory)
    without_frames = pool.exclude_frames("a.avi", [range(4, 9), range(30, 99)])
    subset = pools.replace_images(without_frames, pool.images.subset(np.array([1])))
    assert len({pool.fingerprint, without_frames.fingerprint, subset.fingerprint}) == 3
    assert list_sources(mine(CONFIG, MODEL, subset, tmp_path / "out")) == ["c.jpg"]
    assert len(detected_images) == 25 + 1


def test_a_repaired_clip_does_not_get_stale_labels(pool_directory, tmp_path):
    path = pool_directory / "a.avi"
    content = path.read_bytes()
    assert len(content) > 2**16 + 5000
    path.write_bytes(content[: 2**16] + bytes(5000) + content[2**16 + 5000 :])
    assert mine(CONFIG, MODEL, open_pool(path), tmp_path / "out").problems
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.avi has changed since it was mined"):
        mine(CONFIG, MODEL, open_pool(path), tmp_path / "out")
    assert not mine(CONFIG, MODEL, open_pool(path), tmp_path / "new").problems


def test_a_clip_is_not_finished_without_its_checksum(pool_directory, tmp_path, monkeypatch):
    write_json = files.write_json

    def fail_on_checksum(path, content):
        if path.name.startswith("s4jax-clip-"):
            raise ConnectionError
        write_json(path, content)

    pool = open_pool(pool_directory / "a.avi")
    with monkeypatch.context() as patch:
        patch.setattr(files, "write_json", fail_on_checksum)
        with pytest.raises(ConnectionError):
            mine(CONFIG, MODEL, pool, tmp_path / "out")
    mine(CONFIG, MODEL, pool, tmp_path / "out")
    assert len(list((tmp_path / "out").glob("s4jax-clip-*.json"))) == 1


def test_clips_count_towards_the_limit_on_unreadable_images(pool_directory, caplog):
    (pool_directory / "b.jpg").write_bytes(b"corrupt thumbnail")
    (pool_directory / "c.jpg").unlink()
    with pytest.raises(InputError, match="1 of 2 images and clips are unreadable"):
        open_pool(pool_directory)
    for index in range(4):
        shutil.copy(pool_directory / "a.avi", pool_directory / f"{index}.avi")
    pool = open_pool(pool_directory)
    assert (len(pool.footage), pool.images) == (5, None)
    assert "b.jpg" in caplog.text


def test_a_version_1_job_resumes_with_the_parts_that_it_had(pool_directory, tmp_path):
    stored = compute_version_1_fingerprint(pool_directory / "a.avi")
    provenance = {"teacher": MODEL.fingerprint, "pool": stored, "balance": False}
    records.write_part(tmp_path / "out", 0, 1, [], ("a",), (1,), provenance)
    assert len(mine(CONFIG, MODEL, open_pool(pool_directory), tmp_path / "out")) == 0


def test_images_added_to_a_mined_pool_of_clips_are_not_ignored(pool_directory, tmp_path):
    pool = open_pool(pool_directory)
    mine(CONFIG, MODEL, dataclasses.replace(pool, images=None), tmp_path / "out")
    with pytest.raises(InputError, match="another job"):
        mine(CONFIG, MODEL, pool, tmp_path / "out")


@pytest.mark.parametrize("miner", ["threshold", "base_trans", "gen_loop"])
def test_a_truncated_image_is_listed_and_not_mined(tmp_path, detected_images, miner):
    (tmp_path / "a.jpg").write_bytes(images.encode(np.zeros((64, CROWDED_WIDTH, 3), np.uint8)))
    config, pool = configs.load("demo", {"mining.miner": miner}), open_pool(tmp_path / "a.jpg")
    for name in ("detected", "cached"):
        detected_images.clear()
        mined = mine(config, MODEL, pool, tmp_path / name)
        assert bool(detected_images) == (name == "detected")
        assert (len(mined), mined.problems[0].place) == (0, "a.jpg")


def test_an_unwritable_cache_is_skipped_unless_requested(pool_directory, tmp_path, monkeypatch):
    unwritable = pool_directory / "b.jpg" / "cache"  # Permission bits would not stop root.
    monkeypatch.setenv("XDG_CACHE_HOME", str(unwritable))
    pool = open_pool(pool_directory)
    with pytest.raises(InputError, match=r"--cache=.* is not a writable directory"):
        mine(CONFIG, MODEL, pool, tmp_path / "out", cache=unwritable)
    assert len(mine(CONFIG, MODEL, pool, tmp_path / "out")) == 3


def test_an_accelerator_preset_is_rejected_on_a_cpu(pool_directory, tmp_path, capsys):
    with pytest.raises(InputError, match="found only a CPU"):
        mine(configs.load("objects"), MODEL, open_pool(pool_directory), tmp_path / "out")
    MODEL.save(tmp_path / "model")
    command = ["mine", "--config=objects", f"--model={tmp_path}/model", f"--out={tmp_path}/out"]
    assert run([*command, "--pool=absent"]) == 2
    assert "found only a CPU" in capsys.readouterr().err
    assert run([*command, f"--pool={pool_directory}", "--config.needs_accelerator=False"]) == 0


def test_outside_detections_cover_the_images_beside_a_clip(pool_directory, tmp_path):
    results = tmp_path / "results.json"
    results.write_text('[{"file_name": "c.jpg", "category_id": 1, "score": 1, "bbox": [1,1,9,9]}]')
    flags = [f"--pool={pool_directory}", f"--detections={results}", f"--out={tmp_path}/out"]
    assert run(["mine", "--config=objects", "--classes=a", *flags]) == 0
    assert list_sources(records.read(tmp_path / "out")) == ["c.jpg"]


def test_selftrain_mines_images_and_clips(pool_directory, tmp_path, monkeypatch):
    labelled = toy.shapes("labelled", 2)
    card = Card(CONFIG.model, labelled.classes, (1, 2, 3), "coco")
    teacher = Model(card, MODEL.weights)
    for name in ("train", "train_student"):
        monkeypatch.setattr(rounds, name, lambda *args, **kwargs: teacher)
    rounds.selftrain(CONFIG, labelled, open_pool(pool_directory), tmp_path / "run")
    mined = records.read(tmp_path / "run/round-1/pseudo")
    assert list_sources(mined) == ["a.avi, frame 6", "b.jpg", "c.jpg"]
