import numpy as np
import pytest

from s4jax.data import cleaning, images
from s4jax.data.formats.listing import Labels
from s4jax.errors import InputError
from s4jax.geometry import boxes
from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.structures import Objects


def test_each_flaw_is_mended_and_reported():
    line, triangle = np.ones((2, 2), "f"), np.eye(3, 2, dtype="f")
    stated = {
        "nan": ([0, 0, np.nan, 5], None),
        "flat": ([1, 1, 1, 5], None),
        "reversed": ([5, 5, 1, 1], None),
        "outside": ([70, 0, 80, 5], None),
        "past": ([-3, 30, 10, 50], None),
        "rounded": ([0, 0, 60.01, 5], None),
        "line": ([1, 1, 5, 5], Polygons((line,))),
        "mixed": ([2, 2, 5, 5], Polygons((line, triangle, triangle[[0, 1, 0]]))),
    }
    corners, shapes = zip(*stated.values(), strict=True)
    labels = Labels("file", Objects.of(corners, shapes=shapes), list(stated))
    objects, problems = cleaning.clean(labels, images.Header((40, 60), 1))
    expected = [[1, 1, 5, 5], [0, 30, 10, 40], [0, 0, 60, 5], [1, 1, 5, 5], [2, 2, 5, 5]]
    assert objects.boxes.tolist() == expected
    assert objects.shapes[3] is None
    assert len(objects.shapes[4].parts) == 1
    assert {problem.place: problem.kind[:14] for problem in problems} == {
        "nan": "box is not fin",
        "flat": "box has no are",
        "reversed": "box has swappe",
        "outside": "box is outside",
        "past": "box is past th",
        "line": "polygon is deg",
        "mixed": "polygon is deg",
    }


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_on_stored_pixels_turn_with_the_image(picture, orientation):
    box = np.array([7, 3, 20, 11], "f")
    mask = np.random.default_rng(0).random((8, 13)) < 0.5
    stored = np.zeros((40, 60), np.uint8)
    stored[3:11, 7:20] = 1 + mask
    encoded = picture(stored, format="PNG", orientation=orientation)
    objects = Objects.of([box, box], shapes=[Bitmap(mask, 7, 3), Polygons((boxes.corners(box),))])
    labels = Labels("file", objects, ["a", "b"], on_stored_pixels=True)

    turned, problems = cleaning.clean(labels, images.header(encoded))
    bitmap, polygon = turned.shapes
    x0, y0, x1, y1 = turned.boxes[0].astype(int)
    np.testing.assert_array_equal(images.decode(encoded)[y0:y1, x0:x1, 0], 1 + bitmap.pixels)
    assert (bitmap.x, bitmap.y) == (x0, y0)
    np.testing.assert_array_equal(boxes.enclose(polygon.parts[0]), turned.boxes[1])
    assert len(problems) == (orientation != 1)


def test_the_stated_size_decides():
    def box_given(size):
        labels = Labels("a.xml", Objects.of([0, 0, 10, 5]), ["a"], size)
        return cleaning.clean(labels, images.Header((40, 60), 6))[0].boxes[0].tolist()

    assert box_given((40, 60)) == [35, 0, 40, 10]
    assert box_given((60, 40)) == box_given(None) == box_given((0, 0)) == [0, 0, 10, 5]
    with pytest.raises(InputError, match=r"a\.xml: .* 120x80, but the image is 40x60"):
        box_given((80, 120))
