import dataclasses
import json

import cv2
import numpy as np
import pytest
from etils import epath

from s4jax import config as configs
from s4jax.data import images, pools
from s4jax.data.dataset import from_examples
from s4jax.data.frames import Frame
from s4jax.data.holdout import GAP_FRAMES
from s4jax.data.sources import join
from s4jax.errors import InputError
from s4jax.mining.domain_shift import MIN_SHIFT_AUC
from s4jax.selftrain import review
from s4jax.selftrain.preparation import prepare_run
from s4jax.structures import Objects, Source
from s4jax.training import stage
from s4jax.training.leak_check import check_leaks
from tests import toy

CONFIG = configs.load("demo", {"train.batch_size": 8})
LABELLED, VAL = toy.shapes("labelled", 6), toy.shapes("val", 6)


def create_dataset(examples):
    return from_examples("data", examples, LABELLED.classes)


def transform_image(example, transform, quality=70):
    pixels = np.ascontiguousarray(transform(images.decode(example.image)))
    return dataclasses.replace(example, image=images.encode(pixels, quality))


def resize_image(example, scale=0.7):
    return transform_image(example, lambda x: cv2.resize(x, None, fx=scale, fy=scale))


def render_fixed_camera(index, name="clip.mp4", scene="scene"):
    """Returns frame `index` of a clip in which only a square of 6 pixels moves."""
    pixels = images.decode(toy.shapes(scene, 1).read(0).image) // 2
    y, x = 4 + 10 * np.array(divmod(index, 12))
    pixels[y : y + 6, x : x + 6] = 255
    return Frame(Source(name, frame=index), pixels).labelled(Objects.of([[x, y, x + 6, y + 6]]))


def as_still(example):
    return dataclasses.replace(example, source=Source(f"{example.source.frame}.jpg"))


def test_resized_reencoded_and_mirrored_copies_are_excluded(caplog):
    copies = [
        resize_image(VAL.read(0)),
        resize_image(VAL.read(1), 2),
        transform_image(VAL.read(2), lambda x: x, quality=40),
        transform_image(VAL.read(3), np.fliplr),
    ]
    labelled = create_dataset([*LABELLED, resize_image(VAL.read(4))])
    pool = create_dataset([*toy.shapes("pool", 20), *copies, resize_image(LABELLED.read(0))])

    leaks = check_leaks(CONFIG, labelled, pool, VAL)

    assert (leaks.labelled_rows, leaks.pool_rows) == ([6], [20, 21, 22, 23, 24])
    assert (len(leaks.filter_labelled(labelled)), len(leaks.filter_pool(pool))) == (6, 20)
    assert "val-3.jpg, labelled-0.jpg" in caplog.text


def test_other_images_of_a_fixed_camera_are_kept():
    stills = [as_still(render_fixed_camera(index)) for index in range(30)]
    pool = create_dataset([*stills[2:], resize_image(stills[0])])
    assert check_leaks(CONFIG, LABELLED, pool, create_dataset(stills[:2])).pool_rows == [28]


@pytest.fixture
def frames(tmp_path):
    """Writes a clip of 60 frames to `tmp_path`, and returns the frames."""
    frames = [render_fixed_camera(index) for index in range(60)]
    writer = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (128,) * 2
    )
    for frame in frames:
        writer.write(images.decode(frame.image)[..., ::-1])
    writer.release()
    return frames


def test_pool_clip_loses_the_frames_around_a_validation_frame_and_a_labelled_frame(
    tmp_path, frames
):
    pool = pools.open_pool(tmp_path, CONFIG.mining)
    labelled, val = (create_dataset([as_still(frames[index])]) for index in (50, 20))

    leaks = check_leaks(CONFIG, labelled, pool, val)

    (open_part,) = pools.parts(leaks.filter_pool(pool), 60, None)
    expected = [x for x in range(60) if abs(x - 20) > GAP_FRAMES and x != 50]
    assert [frame.source.frame for frame in open_part().read()] == expected
    assert leaks.mined_frame_count == len(expected)


def test_neighbours_of_a_validation_frame_outside_the_frame_budget_are_excluded(tmp_path, frames):
    config = configs.load("demo", {"tracking.burst": 20, "mining.frame_budget": 20})
    pool, val = pools.open_pool(tmp_path, config.mining), create_dataset([as_still(frames[10])])

    leaks = check_leaks(config, LABELLED, pool, val)

    (open_part,) = pools.parts(leaks.filter_pool(pool), 20, 20)  # The budget is frames 20 to 39.
    assert [frame.source.frame for frame in open_part().read()] == list(range(26, 40))
    assert leaks.mined_frame_count == 14


def test_pool_whose_still_images_are_all_validation_images_keeps_its_clips(tmp_path, frames):
    (tmp_path / "photo.jpg").write_bytes(VAL.read(0).image)
    pool = pools.open_pool(tmp_path, CONFIG.mining)

    run = prepare_run(CONFIG, LABELLED, pool, epath.Path(tmp_path / "run"), VAL, None)

    assert (pools.get_images(run.pool), run.mined_frame_count) == (None, 60)


def test_corrected_frames_are_trained_on_and_leave_the_pool_and_the_validation_set_unchanged(
    tmp_path, frames
):
    labelled, pool = toy.shapes("labelled", 30), pools.open_pool(tmp_path, CONFIG.mining)
    reviewed = create_dataset(
        dataclasses.replace(x, source=dataclasses.replace(x.source, file="a.avi"))
        for x in frames[10:30]
    )
    corrected = create_dataset(review._renamed(reviewed, row) for row in range(20))

    first, second = (
        prepare_run(CONFIG, data, pool, epath.Path(tmp_path / "run"), None, None)
        for data in (labelled, join([labelled, corrected]))
    )

    assert [x.source for x in second.val] == [x.source for x in first.val]
    assert len(second.labelled) == len(first.labelled) + 20
    assert second.pool.excluded_frames == {"a.avi": (range(10, 30),)}


@pytest.mark.parametrize(("scene", "expected_count"), [("scene", GAP_FRAMES), ("another", 0)])
def test_adjacent_labelled_frames_are_excluded_only_if_the_clip_is_the_same(scene, expected_count):
    val = create_dataset(render_fixed_camera(index, "val/clip.mp4") for index in range(3))
    labelled = create_dataset(render_fixed_camera(x, "clip.avi", scene) for x in range(3, 30))
    assert check_leaks(CONFIG, labelled, None, val).labelled_rows == list(range(expected_count))


def test_domain_auc_separates_a_darker_pool_only():
    labelled, pool = toy.shapes("labelled", 30), toy.shapes("pool", 30)
    darker = create_dataset(transform_image(example, lambda x: x // 2) for example in pool)
    same, other = (check_leaks(CONFIG, labelled, x, None).domain_auc for x in (pool, darker))
    assert same < MIN_SHIFT_AUC < other


def test_pool_of_only_labelled_images_is_rejected():
    pool = create_dataset(map(resize_image, LABELLED))
    with pytest.raises(InputError, match="All images of data duplicate a labelled"):
        check_leaks(CONFIG, LABELLED, pool, None).filter_pool(pool)
    assert check_leaks(CONFIG, LABELLED, LABELLED, None).pool_rows == []


@pytest.fixture
def start_stage(tmp_path, monkeypatch):
    """Returns a function that runs `train` up to its first step and returns the step's inputs."""

    class StageStartedError(Exception):
        pass

    def stop_stage(sources, config, second_view):
        (tmp_path / "checkpoint").touch()
        raise StageStartedError(sources, config)

    def start(labelled, **inputs):
        with pytest.raises(StageStartedError) as started:
            stage.train(CONFIG, labelled, tmp_path, **inputs)
        return started.value.args

    monkeypatch.setattr(stage, "Batches", stop_stage)
    monkeypatch.setattr(stage, "log_training_duration", lambda *arguments: None)  # It compiles.
    return start


def test_stage_trains_a_corrected_image_on_its_labels_only_and_resumes_without_a_scan(
    start_stage, monkeypatch
):
    pseudo = create_dataset([*toy.shapes("pool", 2), resize_image(LABELLED.read(0))])
    labelled = create_dataset([*LABELLED, resize_image(VAL.read(0))])
    for _ in range(2):
        sources, _ = start_stage(labelled, pseudo=pseudo, val=VAL)
        assert list(map(len, sources)) == [6, 2]
        monkeypatch.setattr(images, "decode", None)


def test_dense_stage_raises_its_limits_unless_it_started_with_lower_ones(start_stage, tmp_path):
    objects = Objects.of([[0, 0, 5, 5]] * 206)
    labelled = create_dataset([dataclasses.replace(LABELLED.read(0), objects=objects)])
    _, config = start_stage(labelled)
    assert (config.model.candidates, config.model.proposals) == (1056, 1056)
    assert (config.loss.candidates, config.loss.proposals) == (1056, 1056)
    assert (config.loss.rois, config.loss.anchors) == (832, 416)

    job = json.loads((tmp_path / "job.json").read_text())
    del job["leak_check"]
    job["config"] |= {"model.candidates": 100, "model.proposals": 50, "loss.candidates": 100}
    job["config"] |= {"loss.proposals": 100, "loss.rois": 32, "loss.anchors": 64}
    (tmp_path / "job.json").write_text(json.dumps(job))
    assert start_stage(labelled)[1].loss == CONFIG.loss


def test_ordinary_data_keeps_the_configured_limits(start_stage):
    _, config = start_stage(LABELLED)
    assert (config.loss, config.model.proposals) == (CONFIG.loss, CONFIG.model.proposals)
