import numpy as np

from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.report.drawing import STATE_COLOURS, draw
from s4jax.structures import Detections, Objects, State

BLACK = np.zeros((100, 200, 3), np.uint8)


def test_states_have_their_colours_and_the_input_is_untouched():
    objects = Objects.of([[10 + 60 * i, 30, 50 + 60 * i, 90] for i in State], states=list(State))
    drawn = draw(BLACK, objects, ["text"])
    assert [tuple(drawn[60, 10 + 60 * i]) for i in State] == [STATE_COLOURS[i] for i in State]
    assert not drawn[60, 30].any()
    assert not BLACK.any()


def test_shapes_are_outlined_where_they_lie():
    triangle = Polygons((np.array([[10, 30], [70, 90], [10, 90]], np.float32),))
    square = Bitmap(np.ones((20, 20), bool), 130, 50)
    found = Detections.of([[10, 30, 70, 90], [100, 30, 190, 90]], [0, 1], shapes=[triangle, square])
    drawn = draw(BLACK, found, ["cat", "chaise longue, café"])
    assert drawn[60, 40].any() and drawn[60, 130].any()
    assert tuple(drawn[60, 40]) != tuple(drawn[60, 130])
    assert not drawn[60, 140].any()


def test_labels_shrink_with_the_image():
    drawn = draw(BLACK, Objects.of([[100, 20, 180, 80]]), ["text"], longest_side=100)
    assert drawn.shape == (50, 100, 3)
    assert tuple(drawn[25, 50]) == STATE_COLOURS[State.POSITIVE]


def test_a_single_pixel_and_an_empty_mask_can_be_drawn():
    found = Detections.of([[0, 0, 1, 1]], shapes=[Bitmap(np.zeros((0, 0), bool), 0, 0)])
    assert draw(BLACK[:1, :1], found, ["a"]).shape == (1, 1, 3)
