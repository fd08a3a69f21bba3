import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from s4jax.geometry import affine, canvas, masks
from s4jax.geometry.shapes import Bitmap, Polygons


@given(st.integers(0, 1000))
def test_a_polygon_covers_the_pixels_whose_centres_shapely_puts_inside(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
    star = rng.uniform(3, 30, (9, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    matrix = affine.translation(30, 40) @ affine.rotation(rng.uniform(0, 360))
    shapes = [Polygons((star,)), None, Polygons((star[:5], star[3:] + 4))]
    corners = np.array([[10, 30], [0, 0], [15, 25]])
    ours = masks.rasterise(shapes, matrix, np.hstack([corners, corners + np.array([40, 20])]), 20)
    for mask, shape, (left, top) in zip(ours, shapes, corners, strict=True):
        x, y = np.meshgrid(left + 1 + 2 * np.arange(20), top + 0.5 + np.arange(20))
        parts = (
            shapely.Polygon(affine.apply(matrix, part)) for part in getattr(shape, "parts", ())
        )
        covering = sum(shapely.contains_xy(part, x, y) for part in parts)
        np.testing.assert_array_equal(mask, 255 * (covering > 0))


def test_a_bitmap_survives_being_stretched_and_pasted():
    pixels = np.random.default_rng(0).random((14, 7)) < 0.5
    box = np.array([5.0, 9, 12, 23])
    (stretched,) = masks.rasterise([Bitmap(pixels, 5, 9)], np.eye(3), box[None], 56)
    pasted = masks.paste(stretched / np.float32(255), box)
    assert (pasted.x, pasted.y) == (5, 9)
    np.testing.assert_array_equal(pasted.pixels, pixels)


def test_a_full_mask_pastes_onto_the_pixels_whose_centres_its_box_holds():
    pasted = masks.paste(np.ones((28, 28), np.float32), np.array([10.7, 20.2, 110.7, 30.2]))
    rows, columns = np.nonzero(pasted.pixels)
    assert (pasted.x + columns.min(), pasted.x + columns.max()) == (11, 110)
    assert (pasted.y + rows.min(), pasted.y + rows.max()) == (20, 29)


def test_five_canvases_hold_any_image():
    sizes = [(1, 1), (200, 8000), *np.random.default_rng(0).integers(1, 9000, (500, 2))]
    canvases = [canvas.canvas_for(*size, 800, 1333) for size in sizes]
    assert np.less_equal([canvas.fit_size(*size, 800, 1333) for size in sizes], canvases).all()
    assert set(canvases) == {(800, 800), (800, 1088), (800, 1344), (1088, 800), (1344, 800)}
