"""What a detector found in one image."""

from dataclasses import dataclass

from s4jax.structures.columns import Columns


@dataclass(frozen=True, eq=False)
class Detections(Columns):
    """Scored objects, in the pixels of the image that was given."""
