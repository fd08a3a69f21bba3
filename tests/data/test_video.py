import contextlib
import logging
import os
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from etils import epath

from s4jax.config import MiningConfig
from s4jax.data import images, pools, video
from s4jax.errors import InputError

H264, HEVC, VP9, AV1 = "libx264", "libx265", "libvpx-vp9", "libsvtav1"
MPEG4 = "mpeg4"
ENCODER_OPTIONS = {
    MPEG4: {"g": "10", "qmax": "2"},
    H264: {"crf": "10", "x264-params": "keyint=10:b-adapt=0"},
    HEVC: {"crf": "10", "x265-params": "log-level=none:pools=1"},
    VP9: {"crf": "10"},
    AV1: {"crf": "10", "preset": "12", "svtav1-params": "lp=1"},
}
BT601, BT709, BT2020 = 5, 1, 9
LIMITED, FULL = 1, 2
STEADY = range(0, 1200, 40)
COLOUR = (200, 40, 60)


@pytest.fixture(autouse=True)
def restore_scheduling_policy():
    """As root, the AV1 encoder makes the calling thread real-time. Processes that later tests start
    would inherit that, and a busy-waiting one then starves the others."""
    yield
    if hasattr(os, "sched_setscheduler") and os.sched_getscheduler(0) == os.SCHED_FIFO:
        for thread_id in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setscheduler(int(thread_id), os.SCHED_OTHER, os.sched_param(0))


def write_clip(path, length):
    """Frame t has the red level 4t + 2."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for t in range(length):
        writer.write(np.full((48, 64, 3), (2, 2, 4 * t + 2), np.uint8))
    writer.release()


def numbers(frames):
    return [(frame.source.frame, int(frame.pixels[..., 0].mean() // 4)) for frame in frames]


def encode(
    path,
    codec=H264,
    times=STEADY,
    *,
    size=(64, 96),
    pixel_format="yuv420p",
    matrix=BT709,
    levels=LIMITED,
    turn=0,
    sound=0,
    **muxing,
):
    """Frame t shows at `times[t]` ms. Its top left quarter is `COLOUR`, its top right has the grey
    level 8t + 4, and the rest is noise, so that frames and not headers fill the file."""
    rng, (height, width) = np.random.default_rng(0), size
    with av.open(path, "w", options=muxing) as container:
        stream = container.add_stream(codec, 25, ENCODER_OPTIONS[codec])
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = height, width, pixel_format
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, levels
        stream.codec_context.time_base = Fraction(1, 25 if path.suffix == ".avi" else 1000)
        if turn:
            stream.set_display_rotation(turn)
        audio = container.add_stream("libopus", 48000, layout="mono") if sound else None
        for t, time in enumerate(times):
            pixels = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
            pixels[: height // 2, : width // 2] = COLOUR
            pixels[: height // 2, width // 2 :] = 8 * t + 4
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format=pixel_format, dst_colorspace=matrix, dst_color_range=levels
            )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            samples = np.zeros((1, 48000 * sound), np.int16)
            silence = av.AudioFrame.from_ndarray(samples, layout="mono")
            silence.sample_rate, silence.pts = 48000, 0
            container.mux(audio.encode(silence) + audio.encode())
    return path


def read_all(path):
    (clip,) = video.find_clips(epath.Path(path))
    return clip, list(clip.read(*video.plan_bursts([clip], 7, None)))


def top_quarters(pixels):
    """The colour amid the top left quarter, and amid the top right."""
    y, x = pixels.shape[0] // 4, pixels.shape[1] // 4
    return [pixels[y - 3 : y + 3, at - 3 : at + 3].mean((0, 1)) for at in (x, 3 * x)]


def shown(frames):
    """Which of the encoded frames each one is."""
    return [int(top_quarters(frame.pixels)[1].mean() // 8) for frame in frames]


def warnings(caplog):
    return [record.message for record in caplog.records if record.levelno >= logging.WARNING]


def assert_whole(path, caplog, times=STEADY):
    clip, frames = read_all(path)
    assert shown(frames) == [frame.source.frame for frame in frames] == list(range(len(times)))
    assert [1000 * frame.source.time for frame in frames] == pytest.approx(list(times), abs=1)
    assert clip.length == len(times)
    assert {frame.size for frame in frames} == {clip.size}
    assert "could be read" not in caplog.text
    return frames


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "matrix", "levels"),
    [
        ("a.mp4", H264, "yuv420p", BT601, LIMITED),
        ("a.mts", H264, "yuv420p", BT709, LIMITED),
        ("a.mov", H264, "yuv420p", BT709, FULL),
        ("a.mp4", HEVC, "yuv420p", BT709, LIMITED),
        ("a.mov", HEVC, "yuv420p10le", BT2020, LIMITED),
        ("a.webm", VP9, "yuv420p", BT709, FULL),
        ("a.mp4", AV1, "yuv420p", BT709, LIMITED),
        ("a.mkv", AV1, "yuv420p10le", BT709, LIMITED),
    ],
)
def test_a_codec_gives_every_frame_in_its_colours(
    tmp_path, caplog, name, codec, pixel_format, matrix, levels
):
    times = STEADY[:12]
    encode(tmp_path / name, codec, times, pixel_format=pixel_format, matrix=matrix, levels=levels)
    for frame in assert_whole(tmp_path, caplog, times):
        # Tight enough to fail if the tagged matrix or range were passed over.
        assert top_quarters(frame.pixels)[0] == pytest.approx(COLOUR, abs=4)
    assert not warnings(caplog)


@pytest.mark.parametrize("turn", [90, 180, 270])
@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_a_phone_clip_is_turned_upright_once(tmp_path, name, turn):
    _, stored = read_all(encode(tmp_path / name, times=STEADY[:3]))
    clip, frames = read_all(encode(tmp_path / name, times=STEADY[:3], turn=turn))
    assert clip.size == ((64, 96) if turn == 180 else (96, 64))
    for frame, plain in zip(frames, stored, strict=True):
        # The tag and rot90 both count anticlockwise.
        np.testing.assert_array_equal(frame.pixels, np.rot90(plain.pixels, turn // 90))


@pytest.mark.parametrize("later", [10, 300], ids=["faster", "slower"])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", H264), ("a.mkv", H264), ("a.ts", H264), ("a.webm", VP9)]
)
def test_a_variable_rate_gives_every_frame_with_its_time(tmp_path, caplog, name, codec, later):
    times = [*range(0, 200, 40), *range(200, 200 + 10 * later, later)]
    assert_whole(encode(tmp_path / name, codec, times), caplog, times)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sound.mkv", {"sound": 3}),
        ("streamed.mkv", {"live": "1"}),
        ("fragments.mp4", {"movflags": "frag_keyframe"}),
    ],
)
def test_a_header_that_misleads_about_the_length_changes_nothing(tmp_path, caplog, name, options):
    assert_whole(encode(tmp_path / name, **options), caplog)


def test_frames_with_no_timestamp_keep_the_pace(tmp_path, caplog):
    _, frames = read_all(encode(tmp_path / "a.avi"))
    assert shown(frames) == list(range(30))
    assert np.diff([frame.source.time for frame in frames]) == pytest.approx(0.04)
    assert not warnings(caplog)


def test_a_lossless_trim_gives_the_frames_that_a_player_shows(tmp_path):
    _, frames = read_all(encode(tmp_path / "a.mp4", times=range(-200, 1000, 40)))
    assert shown(frames) == list(range(5, 30))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.webm", {"codec": VP9}),
        ("a.avi", {"codec": MPEG4}),
    ],
)
def test_a_truncated_clip_gives_what_decodes_and_is_reported(tmp_path, caplog, name, options):
    path = encode(tmp_path / name, **options)
    with av.open(path) as container:
        packet = list(container.demux())[15]
    os.truncate(path, packet.pos + packet.size // 2)
    order = shown(read_all(path)[1])
    assert 9 <= len(order) <= 15  # The frames that may be displayed after a lost one are omitted.
    assert order == list(range(len(order)))
    assert name in warnings(caplog)[0]


def test_reading_goes_on_past_damage(tmp_path, caplog):
    path = encode(tmp_path / "a.mp4")
    with av.open(path) as container, path.open("r+b") as file:
        for packet in list(container.demux())[13:16]:
            file.seek(packet.pos)
            file.write(b"\xff" * packet.size)
    _, frames = read_all(path)
    order, numbered = shown(frames), [frame.source.frame for frame in frames]
    assert order == numbered
    assert order[:7] + order[-10:] == [*range(7), *range(20, 30)]
    assert f"a.mp4: only {len(order)} of 30 frames could be read" in caplog.text


@pytest.mark.parametrize(
    ("name", "options"), [("a.webm", {"codec": VP9}), ("a.mp4", {"pixel_format": "yuv444p"})]
)
def test_an_odd_size_is_kept(tmp_path, caplog, name, options):
    path = encode(tmp_path / name, size=(33, 47), **options)
    assert assert_whole(path, caplog)[0].size == (33, 47)


@pytest.mark.parametrize("name", ["été 街 %d.MP4", "12:30.mp4", os.fsdecode(b"latin\xe9.mp4")])
def test_any_file_name_works(tmp_path, caplog, monkeypatch, name):
    encode(tmp_path / "a.mp4").rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert assert_whole(name, caplog)[0].source.file == name


def test_a_budget_spreads_bursts_over_the_clips(tmp_path):
    for name in ("10.avi", "2.avi"):
        write_clip(tmp_path / name, 30)
    clips = video.find_clips(epath.Path(tmp_path))
    assert [(clip.name, clip.size) for clip in clips] == [("2.avi", (48, 64)), ("10.avi", (48, 64))]
    assert video.plan_bursts(clips, 20, None) == [[range(20), range(20, 30)]] * 2
    first, second = video.plan_bursts(clips, 3, 12)
    assert first == second == [range(6, 9), range(21, 24)]
    frames = list(clips[0].read(first))
    assert numbers(frames) == [(t, t) for t in (6, 7, 8, 21, 22, 23)]
    assert frames[0].source.time == pytest.approx(0.6)


@pytest.mark.parametrize(("count", "length"), [(10, 61), (100, 20), (1, 6000)])
def test_a_budget_is_met_whatever_the_clips_lengths(count, length):
    plan = video.plan_bursts([video.Clip("a", (), length, (9, 9))] * count, 60, 300)
    assert 300 <= sum(len(burst) for bursts in plan for burst in bursts) <= 360


def test_a_damaged_clip_is_reported_and_the_others_go_on(tmp_path, caplog):
    (tmp_path / "junk.mp4").write_bytes(b"no video")
    with pytest.raises(InputError, match="none of its 1 clips"):
        video.find_clips(epath.Path(tmp_path))
    write_clip(path := tmp_path / "cut.avi", 60)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    (clip,) = video.find_clips(epath.Path(tmp_path))
    assert 0 < len(list(clip.read([range(clip.length)]))) < 60
    assert "junk.mp4 cannot be read" in caplog.text
    assert f"cut.avi ends after {clip.length} frames: clip may be cut short" in caplog.text


def test_a_frame_folder_is_read_in_natural_order(tmp_path):
    for t in range(12):
        (tmp_path / f"{t}.jpg").write_bytes(images.encode(np.full((8, 8, 3), 4 * t + 2, np.uint8)))
    assert video.find_clips(epath.Path(tmp_path)) == []
    (clip,) = video.find_clips(epath.Path(tmp_path), frame_folders=True)
    assert numbers(clip.read([range(12)])) == [(t, t) for t in range(12)]


def test_a_dangling_link_is_one_more_unreadable_clip(tmp_path):
    write_clip(tmp_path / "a.avi", 5)
    (tmp_path / "b.mp4").symlink_to("gone.mp4")
    pool = pools.open_pool(tmp_path, MiningConfig())
    assert pool.fingerprint
    good, bad = (part() for part in pools.parts(pool, 60, None))
    assert (good.length, bad.length, bad.problems[0].place) == (5, 0, "b.mp4")


def test_a_broken_clip_leaves_a_pool_of_photos_usable(lay_out):
    pool = pools.open_pool(lay_out({"a.jpg": None, "stray.mp4": b""}), MiningConfig())
    assert [example.source.file for example in pool] == ["a.jpg"]
    assert pool.problems[0].place.endswith("stray.mp4")
