"""A second look at a finished canvas: turned by right angles, mirrored, cropped and zoomed."""

import dataclasses

import numpy as np

from s4jax.data.augment import Placement
from s4jax.geometry import affine, boxes


@dataclasses.dataclass(frozen=True)
class SecondView:
    """What an objective that compares two views asks of the second."""

    turns: tuple[int, ...] = (0,)
    """In degrees, multiples of 90."""
    flip: float = 0.0
    """The chance of a left-right mirror."""
    crop: float = 1.0
    """The share of each side that is kept, and enlarged to the whole."""
    is_weak: bool = False
    """For a teacher: as large as the canvas allows, and in the image's own colours."""

    def is_sideways(self, rng: np.random.Generator) -> bool:
        """Whether a batch's canvases swap height and width. All of them must agree."""
        return bool(rng.choice(self.turns) % 180)

    def matrix(
        self,
        filled: np.ndarray,
        room: np.ndarray,
        positives: np.ndarray,
        sideways: bool,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The map from the first canvas to the second, where the picture is again at the top left.

        Args:
            filled: The width and height of the picture on the first canvas.
            room: Those of that canvas.
            positives: The boxes that a crop must hold.
        """
        kept = _crop(filled, self.crop, positives, rng)
        zoom = ((room if self.is_weak else filled) / boxes.sizes(kept)).min()
        turn = rng.choice([degrees for degrees in self.turns if bool(degrees % 180) == sideways])
        mirror = -1 if rng.random() < self.flip else 1
        matrix = affine.rotation(float(turn)).round() @ affine.scaling(mirror * zoom, zoom)
        return affine.translation(*-affine.apply_to_boxes(matrix, kept)[:2]) @ matrix


def reframe(placement: Placement, matrix: np.ndarray, room: np.ndarray) -> Placement | None:
    """The placement on a second canvas, `room` wide and high. None if it is cropped away."""
    window = affine.apply_to_boxes(matrix, placement.window).round()
    window = window.clip(0, np.tile(room, 2)).astype(int)
    return Placement(matrix @ placement.matrix, window) if boxes.area(window) else None


def _crop(
    filled: np.ndarray, share: float, positives: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A random box of `share` of each side that cuts no positive, or else the whole picture."""
    size = share * filled
    first = np.max([np.zeros(2), *(positives[:, 2:] - size)], axis=0)
    last = np.min([filled - size, *positives[:, :2]], axis=0)
    if (first > last).any():
        return np.concatenate([np.zeros(2), filled])
    corner = rng.uniform(first, last)
    return np.concatenate([corner, corner + size])
