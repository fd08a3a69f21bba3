import pytest

from s4jax.data import images, video
from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State

CLOCKWISE = [(2, 4), (20, 6), (20, 16), (2, 14)]


def word(id=1, text="a,b", quality="HIGH", points=CLOCKWISE):
    inside = "".join(f'<Point x="{x}" y="{y}"/>' for x, y in points)
    return f'<object Transcription="{text}" ID="{id}" Quality="{quality}">{inside}</object>'


def xml(*words, frame=2):
    return f'\ufeff<Frames>\r\n<frame ID="1"/><frame ID="{frame}">{"".join(words)}</frame></Frames>'


def shown(example):
    return int(images.decode(example.image).mean() // 8)


@pytest.fixture
def source(lay_out, footage):
    zigzag = [CLOCKWISE[n] for n in (0, 3, 1, 2)]
    words = word(1001, points=zigzag), word(2, "##DONT#CARE##"), word(3, quality="low")
    videos = {"Video_10_1.avi": footage, "Video_2_1.avi": footage, "Video_2_1_GT.txt": "1,a"}
    return lay_out(videos | {"Video_2_1_GT.xml": xml(*words), "Video_10_1_GT.xml": xml()})


def test_words_tracks_and_regions(source):
    dataset = open_data(source)
    objects = dataset.read(1).objects
    assert (dataset.classes, len(dataset), dataset.index["objects"].sum()) == (("text",), 60, 3)
    assert objects.states.tolist() == [State.POSITIVE, State.IGNORE, State.IGNORE]
    assert objects.tracks.tolist() == [1001, 2, 3]
    assert list(map(tuple, objects.shapes[0].parts[0])) == CLOCKWISE


def test_a_step_runs_on_through_the_clips(source, tmp_path):
    import_data(source, tmp_path / "out", rows=slice(None, None, 14))
    held = [(own.source.file, own.source.frame, shown(own)) for own in open_data(tmp_path / "out")]
    assert held == [
        *[("Video_2_1.avi", t, t) for t in (0, 14, 28)],
        *[("Video_10_1.avi", t, t) for t in (12, 26)],
    ]


def test_frames_in_any_order_need_no_more_decoding(source, monkeypatch):
    dataset = open_data(source)
    monkeypatch.delattr(video.Clip, "read")
    assert [shown(dataset.read(row)) for row in (59, 3, 31, 0)] == [29, 3, 1, 0]


def test_one_video_at_another_size(source, tmp_path):
    labels = source / "Video_2_1_GT.xml"
    import_data(source / "Video_10_1.avi", tmp_path / "out", labels=labels, frame_size=(96, 128))
    objects = open_data(tmp_path / "out").read(1).objects
    assert objects.boxes[0].tolist() == [1, 2, 10, 8]
    assert objects.shapes[0].parts[0][1].tolist() == [10, 3]


def test_a_frame_that_does_not_decode_is_listed(source, monkeypatch):
    read = video.Clip.read
    monkeypatch.setattr(video.Clip, "read", lambda clip, bursts, **_: read(clip, bursts[:29]))
    dataset = open_data(source)
    assert (len(dataset), len(dataset.problems)) == (58, 2)
    assert "Video_2_1.avi, frame 30: the video is truncated" in dataset.problems[0].place


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (xml(word(points=CLOCKWISE[:3])), "frame 2, object 1: has 3 <Point>s"),
        (xml(word(points=[("one", 1)] * 4)), "frame 2, object 1: <Point> has x='one'"),
        (xml(word(id=1.5)), "frame 2, object 1: its ID is '1.5'"),
        (xml(word(), frame=31), "has no frame 31"),
        (xml("<Object/>"), "expected <object>, found <Object>"),
        (xml(word())[:-3], "not valid XML"),
        ("<annotation/>", "not <Frames>"),
    ],
)
def test_broken_files(lay_out, footage, text, cause):
    with pytest.raises(InputError, match=rf"a_GT\.xml.*{cause}"):
        open_data(lay_out({"a.avi": footage, "a_GT.xml": text}))


def test_labels_need_their_video(source):
    (source / "Video_2_1.avi").unlink()
    with pytest.raises(InputError, match=r"Video_2_1_GT\.xml: its clip is missing"):
        open_data(source)
