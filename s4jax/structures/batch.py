"""What a train step is given: arrays of static shape, on the host or on a device."""

from typing import NamedTuple

from s4jax.geometry.boxes import Array

PADDING = -1
"""The state of a row of `Targets` that holds no object."""


class Targets(NamedTuple):
    """Labels in canvas pixels, padded to one number of objects an image."""

    boxes: Array
    """float32 [batch, objects, 4]."""
    classes: Array
    """int32 [batch, objects]."""
    states: Array
    """int32 [batch, objects]: a `State`, or `PADDING`."""
    confidence: Array
    """float32 [batch, objects]: the soft classification target of a positive; 0 if cut off."""
    is_region: Array
    """bool [batch, objects]: an ignore that covers all inside it, as a crowd does."""
    has_mask: Array
    """bool [batch, objects]."""
    masks: Array
    """uint8 [batch, objects, side, side], each stretched over its box. No side without masks."""


class View(NamedTuple):
    images: Array
    """uint8 [batch, height, width, 3]."""
    sizes: Array
    """float32 [batch, 2]: the height and width that each image fills, from the top left."""
    targets: Targets


class Batch(NamedTuple):
    view: View
    is_labelled: Array
    """bool [batch]: false for the pool's images."""
    second_view: View | None = None
    """The same canvases, transformed, for objectives that compare two views."""
    to_second_view: Array = None
    """float32 [batch, 3, 3]: the affine map from the first view's pixels to the second's."""
