"""Scripted scenes: textured words that move over a still background, and a scripted detector."""

import dataclasses
import weakref

import cv2
import numpy as np
import pytest

from s4jax.config import TrackingConfig
from s4jax.data.frames import Frame
from s4jax.geometry import boxes
from s4jax.mining.balance import balance_targets
from s4jax.mining.threshold import ThresholdMiner
from s4jax.mining.trackers import TemplateTracker
from s4jax.mining.video import VideoMiner
from s4jax.structures import Detections, Origin, Source, State


def texture(seed, height, width, grain):
    coarse = np.random.default_rng(seed).integers(256, size=(height // grain, width // grain, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


def word(x, y, dx=3, dy=0, size=(60, 20)):
    return lambda t: np.array([x, y, x + size[0], y + size[1]]) + t * np.array([dx, dy, dx, dy])


def film(words, length=16, cut=None):
    for t in range(length):
        pixels = np.pad(
            texture(cut is not None and t >= cut, 200, 320, 40), [(0, 0), (0, 200), (0, 0)]
        )
        for seed, path in enumerate(words, 2):
            x0, y0, x1, y1 = path(t)
            pixels[y0:y1, x0:x1] = texture(seed, y1 - y0, x1 - x0, 5)
        yield Frame(Source("clip", frame=t), np.ascontiguousarray(pixels[:, :320]))


def detector(words, missed=()):
    def detect(frames):
        for frame in frames:
            t = frame.source.frame
            seen = [path(t) for i, path in enumerate(words) if (i, t) not in missed]
            yield frame, Detections.of(seen, scores=0.75)

    return detect


def labels(words, missed=(), config=None, **scene):
    shots = VideoMiner(ThresholdMiner(0.5), config or TrackingConfig()).label(
        film(words, **scene), detector(words, missed)
    )
    return [objects for shot in shots for _, objects in shot]


def hard_positives(objects):
    return objects[(objects.origins == Origin.TRACKER) & (objects.states == State.POSITIVE)]


def only_in(*frames):
    return {(0, t) for t in range(16) if t not in frames}


@pytest.mark.parametrize("size", [(15, 10), (60, 20), (70, 120)])
def test_the_tracker_finds_a_moved_object_to_the_pixel_and_nothing_flat_or_gone(size):
    path = word(50, 30, dx=37, dy=21, size=size)
    pixels = [frame.pixels for frame in film([path], 2)] + [texture(0, 200, 320, 1)]
    follow = TemplateTracker(pixels, 0.7, 48).start(0, path(0))
    np.testing.assert_allclose(follow(1, path(0))[:2, 2], [37, 21], atol=size[0] // 32)
    assert follow(2, path(0)) is None
    flat = TemplateTracker([np.full((99, 99, 3), 7, np.uint8)] * 2, 0.5, 48)
    assert flat.start(0, np.array([9, 9, 40, 40]))(1, np.array([9, 9, 40, 40])) is None


def test_a_short_gap_is_a_hard_positive_and_only_its_frames_are_written():
    words, missed = [word(60, 50)], {(0, 6), (0, 7)}
    mined = list(
        VideoMiner(ThresholdMiner(0.5), TrackingConfig())(film(words), detector(words, missed))
    )
    assert [example.source.frame for example in mined] == [6, 7]
    found = hard_positives(mined[1].objects)
    np.testing.assert_allclose(found.boxes, [words[0](7)], atol=1e-3)
    np.testing.assert_allclose(found.neighbours[0], [[5, *words[0](5)], [8, *words[0](8)]])


@pytest.mark.parametrize("missed", [(5, 6, 7, 8), (1,), (5, 7)])
def test_a_long_gap_or_one_with_a_single_detection_beside_it_is_ignored(missed):
    mined = labels([word(60, 50)], {(0, t) for t in missed})
    assert [mined[t].states.tolist() for t in missed] == [[State.IGNORE]] * len(missed)


def test_figure_4_dense_words_with_a_missed_detection():
    """The words move by half their height a frame, so each lands on its neighbour's last place."""
    words = [word(99, 100, 0, -10), word(99, 120, 0, -10)]
    ours = labels(words, {(0, 4)}, TrackingConfig(), length=9)
    np.testing.assert_allclose(hard_positives(ours[4]).boxes, [words[0](4)], atol=1e-3)
    assert {tuple(each.tracks[each.boxes[:, 1].argsort()]) for each in ours} == {(0, 1)}
    greedy = labels(words, {(0, 4)}, TrackingConfig(matching="first_come"), length=9)
    assert not (boxes.iou(hard_positives(greedy[4]).boxes, words[0](4)[None]) > 0.5).any()


def test_a_false_alarm_is_a_hard_negative_but_not_at_the_clips_end():
    mined = labels([word(60, 50)], only_in(8))
    assert [each.states.tolist() for each in mined[7:10]] == [[], [State.HARD_NEGATIVE], []]
    assert labels([word(60, 50)], only_in(15))[15].states.tolist() == [State.IGNORE]


def test_a_seldom_detected_trajectory_is_a_hard_negative():
    missed = {(0, t) for t in range(30) if t not in (5, 10, 15, 20)}
    assert labels([word(60, 50)], missed, length=30)[10].states.tolist() == [State.HARD_NEGATIVE]


def test_nothing_hard_is_found_across_a_cut():
    words = [word(60, 50)]
    assert len(hard_positives(labels(words, {(0, 8)})[8])) == 1
    assert not any(len(hard_positives(each)) for each in labels(words, {(0, 8)}, cut=8))


def test_text_that_leaves_the_frame_is_no_hard_example():
    mined = labels([word(95, 50, dx=20)], only_in(7, 8))
    assert {state for each in mined for state in each.states} == {State.IGNORE}


def test_an_object_between_two_dropouts_is_no_hard_negative():
    missed = {(0, t) for t in [*range(10, 15), *range(17, 22)]}
    assert labels([word(60, 50, dx=0)], missed, length=30)[15].states.tolist() == [State.IGNORE]


def test_a_second_detection_of_one_object_is_no_hard_negative():
    words = [word(60, 50, dx=8), word(61, 50, dx=8)]
    mined = labels(words, {(1, t) for t in range(16) if t != 8})
    assert mined[8].states.tolist() == [State.POSITIVE]


def test_doubtful_detections_are_ignored_and_not_tracked():
    words = [word(60, 50)]
    (shot,) = VideoMiner(ThresholdMiner(0.9, 0.5), TrackingConfig()).label(
        film(words), detector(words)
    )
    assert [objects.states.tolist() for _, objects in shot] == [[State.IGNORE]] * 16


def test_a_trajectory_keeps_to_its_class():
    words = [word(60, 50)]

    def detect(frames):
        for frame, found in detector(words)(frames):
            yield frame, found.replace(classes=np.int32([frame.source.frame == 8]))

    (example,) = VideoMiner(ThresholdMiner(0.5), TrackingConfig())(film(words), detect)
    objects = balance_targets(example.objects)
    assert objects.classes.tolist() == [0, 1]
    assert objects.states.tolist() == [State.POSITIVE, State.HARD_NEGATIVE]
    assert objects.targets.tolist() == [1, 0.75]


def test_one_trajectory_brings_only_a_few_frames():
    words, config = [word(60, 50)], TrackingConfig(frames_per_track=2)
    detect = detector(words, {(0, 3), (0, 6), (0, 9), (0, 12)})
    assert len(list(VideoMiner(ThresholdMiner(0.5), config)(film(words), detect))) == 2
    assert (
        len(
            list(
                VideoMiner(ThresholdMiner(0.5), dataclasses.replace(config, frames_per_track=9))(
                    film(words), detect
                )
            )
        )
        == 4
    )


def test_equal_scores_make_no_trajectory_weak():
    mined = labels([word(60, 50), word(60, 150)], {(0, 6)}, TrackingConfig(min_rank=0.9))
    assert len(hard_positives(mined[6])) == 1


@pytest.mark.parametrize(
    ("setting", "other"),
    [
        ({"min_rank": 0.6}, word(60, 150)),
        ({"max_covered": 0.5}, word(40, 30, size=(130, 90))),
        ({"min_margin": 0.3}, word(60, 150)),
    ],
    ids=["weak", "hidden", "at the edge"],
)
def test_a_doubtful_gap_can_be_ignored_instead(setting, other):
    words = [other, word(60, 50)]

    def detect(frames):
        for frame, found in detector(words, {(1, 6)})(frames):
            yield frame, found.replace(scores=np.float32([0.9, 0.6])[: len(found)])

    def state(**settings):
        (shot,) = VideoMiner(ThresholdMiner(0.5), TrackingConfig(**settings)).label(
            film(words), detect
        )
        objects = shot[6][1]
        return objects.states[objects.origins == Origin.TRACKER].item()

    assert (state(), state(**setting)) == (State.POSITIVE, State.IGNORE)


def test_the_frames_in_memory_do_not_grow_with_the_footage():
    alive, counts = [], []

    def watched():
        for frame in film([], 200):
            alive.append(weakref.ref(frame.pixels))
            counts.append(sum(each() is not None for each in alive))
            yield frame

    assert not list(
        VideoMiner(ThresholdMiner(0.5), TrackingConfig(burst=10))(watched(), detector([]))
    )
    assert len(counts) == 200
    assert max(counts) <= 40
