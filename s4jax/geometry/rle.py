"""Shapes to and from COCO's run-length encoding of a whole image's mask."""

from typing import Any

import numpy as np
from faster_coco_eval.core import mask

from s4jax.geometry.shapes import Bitmap, Polygons, Shape


def decode(rle: dict[str, Any]) -> Bitmap:
    """`counts` is a compressed string or a list. ValueError if it does not fit `size`."""
    try:
        if isinstance(rle["counts"], list):
            # Data frames write integers as floats.
            size, counts = ([int(value) for value in rle[key]] for key in ("size", "counts"))
            rle = mask.frPyObjects({"size": size, "counts": counts}, *size)
        pixels = mask.decode(rle)
    except RuntimeError as error:
        raise ValueError("the RLE counts are malformed") from error
    return Bitmap.crop(pixels)


def encode(shape: Shape, height: int, width: int) -> dict[str, Any]:
    """The part of the shape that lies in the image, compressed and ready for JSON."""
    if isinstance(shape, Polygons):
        # Through text, to get back the decimals that the label file had: the rasteriser rounds
        # to fifths of a pixel, where 12.3 is a tie and its float32 neighbour is not.
        parts = [part.ravel().astype(str).astype(float).tolist() for part in shape.parts]
        rle = mask.merge(mask.frPyObjects(parts, height, width))
    else:
        runs = {"size": [height, width], "counts": _run_lengths(shape, height, width)}
        rle = mask.frPyObjects(runs, height, width)
    return {"size": [height, width], "counts": rle["counts"].decode()}


def _run_lengths(bitmap: Bitmap, height: int, width: int) -> list[int]:
    """Alternating runs of 0 and 1 down the image's columns, found without drawing the image."""
    top, left = max(bitmap.y, 0), max(bitmap.x, 0)
    visible = bitmap.pixels[top - bitmap.y :, left - bitmap.x :]
    visible = visible[: max(height - top, 0), : max(width - left, 0)]
    columns, rows = np.nonzero(np.diff(visible.T, axis=1, prepend=False, append=False))
    # A run that leaves one column's foot and enters the next one's head has no edge there.
    edges, repeats = np.unique((columns + left) * height + rows + top, return_counts=True)
    edges = edges[(repeats == 1) & (edges < height * width)]
    return np.diff(edges, prepend=0, append=height * width).tolist()
