"""The object attributes that CVAT writes into its XML, COCO and VOC exports."""

from collections.abc import Mapping

import numpy as np

from s4jax.geometry import affine, boxes

_IGNORE_ATTRIBUTES = ("difficult", "ignore", "ignored", "is_crowd", "iscrowd")


def is_ignored(attributes: Mapping[str, object]) -> bool:
    """Returns whether an attribute that marks an ignore region is set."""
    return any(
        name.lower() in _IGNORE_ATTRIBUTES and str(value).strip().lower() in ("true", "1", "1.0")
        for name, value in attributes.items()
    )


def rotate_box(box: np.ndarray, degrees: float) -> np.ndarray:
    """Returns the [4, 2] corners of `box` after a clockwise rotation about its centre."""
    centre = boxes.centres(box)
    return affine.turned(boxes.corners(box) - centre, degrees, centre)
