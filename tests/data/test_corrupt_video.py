"""Frame numbers, labels and fingerprints of clips with corrupt or missing data."""

import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from etils import epath

from s4jax.data import images, video
from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError

FRAME_COUNT = 200
OPTIONS = {
    "libx264": {"x264-params": "keyint=10:scenecut=0:b-adapt=0:bframes=2"},
    "libx265": {"preset": "ultrafast", "x265-params": "keyint=10:log-level=none:pools=1"},
    "libvpx-vp9": {"g": "10", "deadline": "realtime", "cpu-used": "8"},
    "mpeg2video": {"g": "10", "bf": "2"},
    "mpeg4": {"g": "10"},
}


def write_clip(path, codec="libx264", timestamps=range(FRAME_COUNT), **muxer_options):
    """The top of each frame shows its number in binary, above noise."""
    rng = np.random.default_rng(0)
    with av.open(path, "w", options=muxer_options) as container:
        stream = container.add_stream(codec, Fraction(30000, 1001), OPTIONS[codec])
        stream.cctx.height, stream.cctx.width = 32, 64
        for number, timestamp in enumerate(timestamps):
            pixels = rng.integers(256, size=(32, 64, 3), dtype=np.uint8)
            pixels[:16] = 255 * np.unpackbits(np.uint8(number)).repeat(8)[:, None]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = timestamp, Fraction(1001, 30000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_displayed_number(pixels):
    return int(np.packbits(pixels[8, 4::8, 1] > 127)[0])


def zero_bytes(path):
    """Zeroes 5% of the file, near its middle."""
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size * 2 // 5)
        file.write(bytes(size // 20))
    return path


def list_keyframe_offsets(path):
    with av.open(path) as container:
        return [packet.pos for packet in container.demux() if packet.is_keyframe]


def import_with_labels(path):
    """Returns the records. Each frame's label has the frame's number as its track id."""
    labels = path.with_name("boxes.txt")
    labels.write_text("".join(f"{n + 1},{n},1,1,9,9,1\n" for n in range(FRAME_COUNT)))
    import_data(path, path.with_name("records"), labels=labels)
    return open_data(path.with_name("records"))


def assert_labels_match_frames(dataset):
    for example in dataset:
        expected = read_displayed_number(images.decode(example.image))
        assert [example.source.frame, *example.objects.tracks] == [expected, expected]
    assert dataset.read(len(dataset) - 1).source.frame == FRAME_COUNT - 1


def open_clip(path):
    (clip,) = video.find_clips(epath.Path(path))
    return clip


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.avi", "mpeg4"),
        ("a.mkv", "libx264"),
        ("a.mkv", "libx265"),
        ("a.webm", "libvpx-vp9"),
        ("a.ts", "libx264"),
        ("a.m2ts", "mpeg2video"),
        ("a.mp4", "libx264"),
    ],
)
def test_labels_stay_on_their_frames_after_zeroed_bytes(tmp_path, name, codec):
    dataset = import_with_labels(zero_bytes(write_clip(tmp_path / name, codec)))
    assert_labels_match_frames(dataset)
    skipped_count = sum("unreadable" in problem.kind for problem in dataset.problems)
    assert 0 < skipped_count == FRAME_COUNT - len(dataset)


def test_b_frames_without_timestamps_keep_their_numbers_and_times(tmp_path):
    clip = open_clip(zero_bytes(write_clip(tmp_path / "a.avi")))
    frames = list(clip.read([range(clip.length)], exact=True))
    expected = [read_displayed_number(frame.pixels) for frame in frames]
    assert [frame.source.frame for frame in frames] == expected
    assert (expected[-1], len(clip.problems)) == (FRAME_COUNT - 1, 1)
    assert frames[-1].source.time == pytest.approx(expected[-1] * 1001 / 30000)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_frames_that_the_recorder_dropped_take_no_numbers(tmp_path, name):
    timestamps = [*range(50), *range(60, FRAME_COUNT + 10)]
    dataset = import_with_labels(write_clip(tmp_path / name, timestamps=timestamps))
    assert_labels_match_frames(dataset)
    assert (len(dataset), dataset.problems) == (FRAME_COUNT, ())


def test_an_uncountable_loss_rejects_labels_but_not_mining(tmp_path):
    timestamps = np.cumsum(np.resize([1, 1, 3], FRAME_COUNT)).tolist()
    path = zero_bytes(write_clip(tmp_path / "a.mkv", timestamps=timestamps))
    with pytest.raises(InputError, match=r"a\.mkv: an unknown number of frames .*boxes\.txt"):
        import_with_labels(path)
    clip = open_clip(path)
    *_, last_frame = clip.read([range(clip.length)])
    assert read_displayed_number(last_frame.pixels) == FRAME_COUNT - 1
    assert "corrupt" in clip.problems[0].kind


def test_a_transport_stream_with_a_zeroed_start_rejects_labels(tmp_path):
    path = write_clip(tmp_path / "a.ts")
    content = path.read_bytes()
    second_keyframe = list_keyframe_offsets(path)[1]
    path.write_bytes(content[:188] + bytes(188) + content[second_keyframe - 2 * 188 :])
    with pytest.raises(InputError, match="an unknown number of frames"):
        import_with_labels(path)


def test_a_fragmented_mp4_that_ends_at_a_corrupt_fragment_is_reported(tmp_path):
    path = write_clip(tmp_path / "a.mp4", movflags="frag_keyframe+empty_moov")
    clip = open_clip(zero_bytes(path))
    assert clip.length < FRAME_COUNT
    assert "cut short" in clip.problems[0].kind


def test_pixels_equal_those_of_opencv(tmp_path):
    """The fingerprints of existing runs on labelled video were computed from OpenCV's pixels."""
    path = write_clip(tmp_path / "a.mp4", timestamps=range(2))
    (frame,) = open_clip(path).read([range(1)])
    np.testing.assert_array_equal(frame.pixels, cv2.VideoCapture(str(path)).read()[1][..., ::-1])


def test_a_fingerprint_covers_every_byte(tmp_path):
    content = bytearray(20 * 2**20)
    footage, fingerprints = video.Footage("a.mp4", (epath.Path(tmp_path / "a.mp4"),)), set()
    for value in (0, 1):
        content[70_000] = value
        footage.files[0].write_bytes(content)
        fingerprints.add(video.compute_fingerprint(footage))
    assert len(fingerprints) == 2


def test_pyav_is_imported_only_to_open_a_video():
    code = "import sys, s4jax.data.pools; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
