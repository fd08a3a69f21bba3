"""A word on a still image, and a detector that sees it in the frames that a test names."""

import numpy as np
import pytest

from s4jax.config import GenerationConfig, TrackingConfig
from s4jax.data.frames import Frame
from s4jax.geometry import affine, boxes
from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.mining.association import overlaps
from s4jax.mining.generated import GeneratedVideoMiner, TransformedMiner, loop, motion
from s4jax.mining.threshold import ThresholdMiner
from s4jax.structures import Detections, Origin, Source, State

WORD = np.float32([[120, 90], [200, 100], [198, 120], [118, 110]])
CONFIG = GenerationConfig()


def image(name="a.jpg"):
    pixels = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    return Frame(Source(name), pixels.repeat(8, axis=0).repeat(8, axis=1))


def detector(seen, calls, word=WORD):
    def detect(frames):
        for frame in frames:
            number = max(frame.source.frame, 0)
            calls.append(number)
            corners = affine.apply(motion(image(frame.source.file), CONFIG)[number], word)
            found = Detections.of([boxes.enclose(corners)], shapes=[Polygons((corners,))])
            yield frame, found if number in seen else Detections.of()

    return detect


def mined(seen, loops=True, name="a.jpg", config=CONFIG, word=WORD):
    calls = []
    miner = GeneratedVideoMiner(ThresholdMiner(0.5), config, TrackingConfig(), loops)
    examples = list(miner([image(name)], detector(seen, calls, word)))
    assert calls == list(range(7))
    return examples


def test_the_loop_goes_there_back_and_there():
    assert loop(4) == [0, 1, 2, 3, 2, 1, 0, 1, 2, 3]


@pytest.mark.parametrize("name", ["a.jpg", "b.jpg", "c.jpg"])
@pytest.mark.parametrize("first_seen", [1, 3])
def test_a_word_missed_in_the_original_is_mined_by_the_loop_alone(name, first_seen):
    original = mined(range(first_seen, 7), name=name)[0]
    assert original.source == Source(name)
    assert original.objects.origins.tolist() == [Origin.TRACKER]
    assert original.objects.states.tolist() == [State.POSITIVE]
    assert overlaps(original.objects.shapes[0].parts[0][None], WORD[None], True) > 0.99
    assert mined(range(first_seen, 7), loops=False, name=name) == []


def test_template_matching_can_stand_in_for_the_known_motion():
    (original,) = mined(range(1, 7), config=GenerationConfig(tracker="template"))
    assert original.objects.states.tolist() == [State.POSITIVE]


@pytest.mark.parametrize("frame", [0, 3, 6])
def test_a_replayed_false_alarm_is_one_hard_negative(frame):
    (example,) = mined([frame])
    assert max(example.source.frame, 0) == frame
    assert example.objects.states.tolist() == [State.HARD_NEGATIVE]


def test_gen_straight_finds_a_false_alarm_only_away_from_its_ends():
    assert [len(mined([frame], loops=False)) for frame in range(7)] == [0, 0, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("name", ["a.jpg", "b.jpg", "c.jpg", "d.jpg"])
def test_without_a_mask_a_hard_positive_is_never_a_loose_box(name):
    word = boxes.corners(np.float32([100, 110, 220, 122]))

    def detect(frames):
        for frame, found in detector(range(3, 7), [], word)(frames):
            yield frame, Detections.of(found.boxes)

    miner = GeneratedVideoMiner(
        ThresholdMiner(0.5), GenerationConfig(extra_frames=0), TrackingConfig()
    )
    found = [example.objects.boxes for example in miner([image(name)], detect)]
    assert (boxes.iou(np.reshape(found, (-1, 4)), boxes.enclose(word)[None]) > 0.6).all()


def test_text_that_a_zoom_pushes_off_the_canvas_is_not_missed():
    corner = boxes.corners(np.float32([8, 8, 38, 18]))
    zoom = GenerationConfig(scale=(2, 2), rotation=0)
    matrices = motion(image("c.jpg"), zoom)
    assert boxes.enclose(affine.apply(matrices[2], corner)).min() < 0

    def detect(frames):
        for frame in frames:
            yield frame, Detections.of([boxes.enclose(corner)] * (frame.source.frame < 0))

    assert (
        list(
            GeneratedVideoMiner(ThresholdMiner(0.5), zoom, TrackingConfig())(
                [image("c.jpg")], detect
            )
        )
        == []
    )


def test_base_trans_adds_the_last_frame_with_its_labels_carried():
    miner = TransformedMiner(ThresholdMiner(0.5), CONFIG)
    original, moved = miner([image()], detector([0], []))
    assert (original.source.frame, moved.source.frame) == (-1, 6)
    expected = affine.apply(motion(image(), CONFIG)[-1], WORD)
    np.testing.assert_allclose(moved.objects.shapes[0].parts[0], expected, atol=1e-3)
    np.testing.assert_allclose(moved.objects.boxes[0], boxes.enclose(expected), atol=1e-3)


def test_base_trans_keeps_a_masks_hollow_and_tells_a_clips_frames_apart():
    corner = np.ones((40, 40), bool)
    corner[:30, 10:] = False
    found = Detections.of([[140, 100, 180, 140]], shapes=[Bitmap(corner, 140, 100)])
    frames = [Frame(Source("clip.mp4", frame=number), image().pixels) for number in (0, 6)]
    miner = TransformedMiner(ThresholdMiner(0.5), GenerationConfig(scale=(1, 1)))
    examples = list(miner(frames, lambda pool: ((frame, found) for frame in pool)))
    assert len({example.source for example in examples}) == 4
    areas = [example.objects.shapes[0].pixels.sum() for example in examples]
    assert areas == pytest.approx([corner.sum()] * 4, rel=0.03)
