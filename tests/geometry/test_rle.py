import numpy as np
import pytest

from s4jax.geometry import rle
from s4jax.geometry.shapes import Bitmap, Polygons


def test_bitmaps_are_clipped_and_encoded_as_by_pycocotools():
    mask = pytest.importorskip("pycocotools.mask")
    rng = np.random.default_rng(0)
    for _ in range(200):
        pixels = rng.random(rng.integers(0, 12, 2)) < rng.choice([0, 0.5, 1])
        x, y = rng.integers(-6, 10, 2).tolist()
        canvas = np.pad(pixels, ((20 + y, 20), (20 + x, 20)))[20:26, 20:27]
        encoded = rle.encode(Bitmap(pixels, x, y), 6, 7)
        assert encoded["counts"] == mask.encode(np.asfortranarray(canvas))["counts"].decode()
        assert rle.encode(rle.decode(encoded), 6, 7) == encoded


def test_polygons_are_rasterised_as_by_pycocotools():
    mask = pytest.importorskip("pycocotools.mask")
    for parts in np.random.default_rng(0).uniform(-10, 60, (50, 2, 5, 2)).round(1):
        expected = mask.merge(mask.frPyObjects(parts.reshape(2, -1).tolist(), 40, 50))
        shape = Polygons(tuple(parts.astype(np.float32)))
        assert rle.encode(shape, 40, 50)["counts"] == expected["counts"].decode()


def test_plain_counts_are_decoded_and_cropped():
    bitmap = rle.decode({"size": [3, 4], "counts": [4, 2, 2, 1, 3]})
    assert (bitmap.x, bitmap.y, bitmap.pixels.tolist()) == (1, 1, [[1, 0], [1, 1]])


@pytest.mark.parametrize("counts", [[2, 300], [-1, 13], "!!"])
def test_malformed_counts_are_refused(counts):
    with pytest.raises(ValueError, match="RLE"):
        rle.decode({"size": [3, 4], "counts": counts})
