import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State

POINTS = [[2, 4], [10, 2], [20, 4], [20, 14], [10, 12], [2, 14]]
PLAIN = ",".join(str(value) for point in POINTS for value in point)
OFFICIAL = "x: [[ 2 10 20 20\r\n  10  2]], y: [[ 4  2  4 14 12 14]], ornt: [u'{}'], "


def test_the_official_files(lay_out, tmp_path):
    words = [("c", "u'a], b'"), ("#", "u'#'"), ("h", "")]
    text = "".join(f"{OFFICIAL.format(kind)}transcriptions: [{own}]\r\n" for kind, own in words)
    files = dict.fromkeys(["Images/Train/img1.jpg", "Images/Test/img2.JPG"])
    labels = {"gt/Train/poly_gt_img1.txt": f"\ufeff{text}", "gt/Test/poly_gt_img2.txt": ""}
    import_data(lay_out(files | labels), tmp_path / "out", split="train")
    (example,) = open_data(tmp_path / "out")
    assert [own.parts[0].tolist() for own in example.objects.shapes] == [POINTS] * 3
    assert example.objects.states.tolist() == [State.POSITIVE, State.IGNORE, State.POSITIVE]


@pytest.mark.parametrize("name", ["a.jpg.txt", "gt/a.txt"])
def test_words_never_become_points(lay_out, name):
    words = ["###", "1882", "100,000", "1,000,000", '"1,234,567"', "12,50", "a, b", ""]
    text = "\n\n".join(f"{PLAIN}, {word}" for word in words)
    (example,) = open_data(lay_out({"a.jpg": None, name: text}))
    assert [own.parts[0].tolist() for own in example.objects.shapes] == [POINTS] * len(words)
    assert example.objects.states.tolist() == [State.IGNORE, *[State.POSITIVE] * 7]


def test_a_spreadsheets_numbers_and_empty_rows(lay_out):
    text = ",".join(f"{value:.2E}" for point in POINTS for value in point) + ",a,,\n,,,,"
    (example,) = open_data(lay_out({"a.jpg": None, "a.txt": text}))
    assert [own.parts[0].tolist() for own in example.objects.shapes] == [POINTS]


def test_labels_refer_to_the_stored_pixels(lay_out, picture):
    (example,) = open_data(lay_out({"a.jpg": picture(orientation=6), "a.txt": f"{PLAIN},a"}))
    assert example.objects.boxes.tolist() == [[26, 2, 38, 20]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": PLAIN}, "line 1: cannot tell whether"),
        ({"a.txt": f"{PLAIN},a\n{PLAIN.replace('14', '1o', 1)},b"}, "line 2: expected x1,y1"),
        ({"a.txt": f"{PLAIN}o,a"}, "line 1: expected x1,y1"),
        ({"poly_gt_a.txt": OFFICIAL}, "line 1: expected x: "),
        ({"poly_gt_a.txt": OFFICIAL.replace("10", "") + "transcriptions: []"}, "4 values of x"),
        ({"poly_gt_a.mat": ""}, r"download its \.txt"),
        ({"gt_a.txt": f"{PLAIN},a"}, "more than four points; try --format=total_text"),
    ],
)
def test_broken_files(lay_out, files, cause):
    with pytest.raises(InputError, match=cause):
        open_data(lay_out({"a.jpg": None} | files))


def test_the_real_files(real_data):
    dataset = open_data(real_data / "formats/total-text")
    assert (dataset.index["positives"].tolist(), dataset.problems) == ([6, 4, 6], ())
    assert [len(own.parts[0]) for own in dataset.read(0).objects.shapes] == [6, 6, 6, 4, 4, 4]
