"""Strong augmentation, which makes a student work for what its teacher saw plainly."""

import cv2
import numpy as np

from s4jax.data.augment import LUMA, colour_change, recolour

_COLOUR = 0.4
_GREY_CHANCE, _BLUR_CHANCE = 0.2, 0.5
_MAX_BLUR = 1.5  # A Gaussian's deviation, in pixels.
_ERASED_SIDE = (0.2, 0.5)  # As a share of the object's.
_ERASE_CHANCE = 0.5
_DECOYS = 3  # Like patches, anywhere. Without them, noise would give the objects away.


def distort(pixels: np.ndarray, objects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Recolours the picture, perhaps greys and blurs it, and hides a part of some of its objects.

    A patch is sized by its object, so that no label is left on nothing but noise.
    """
    pixels = recolour(pixels, colour_change(_COLOUR, rng))
    if rng.random() < _GREY_CHANCE:
        pixels = cv2.transform(pixels, np.tile(LUMA, (3, 1)))
    if rng.random() < _BLUR_CHANCE:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.1, _MAX_BLUR))
    whole = np.array([0, 0, *pixels.shape[1::-1]])
    for box in objects[rng.random(len(objects)) < _ERASE_CHANCE]:
        size = rng.uniform(*_ERASED_SIDE, size=2) * (box[2:] - box[:2])
        for region in (box, *[whole] * _DECOYS):
            corner = region[:2] + rng.random(2) * (region[2:] - region[:2] - size)
            left, top, right, bottom = np.concatenate([corner, corner + size]).astype(int)
            patch = pixels[top:bottom, left:right]
            patch[:] = rng.integers(256, size=patch.shape, dtype=np.uint8)
    return pixels
