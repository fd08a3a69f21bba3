"""Affine maps as 3x3 matrices on pixel-edge coordinates. `b @ a` applies `a` first."""

import cv2
import numpy as np

from s4jax.geometry.boxes import corners, enclose


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def scaling(x: float, y: float) -> np.ndarray:
    return np.diag([x, y, 1.0])


def rotation(degrees: float) -> np.ndarray:
    """Clockwise on the screen, about the origin."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def turned(offsets: np.ndarray, degrees: float, centre: np.ndarray) -> np.ndarray:
    """The points that lie at [..., 2] `offsets` from `centre`, once turned about it."""
    return apply(translation(*centre) @ rotation(degrees), offsets)


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Maps [..., 2] points."""
    return (points @ matrix[:2, :2].T + matrix[:2, 2]).astype(np.float32)


def apply_to_boxes(matrix: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The upright boxes around the mapped [..., 4] ones."""
    return enclose(apply(matrix, corners(boxes)))


def warp(
    image: np.ndarray, matrix: np.ndarray, height: int, width: int, fill: tuple[int, ...] = (0,)
) -> np.ndarray:
    """The image as seen through `matrix` on a canvas of the given size."""
    # In Python's own numbers: NumPy's products would each give other threads a turn.
    (a, b, x), (c, d, y), _ = matrix.tolist()
    rows, columns = image.shape[:2]
    # Bilinear sampling skips pixels when it shrinks by more than half, so average them first.
    if abs(a * d - b * c) < 0.25 and min(rows, columns) > 1:
        half = cv2.resize(image, (columns // 2, rows // 2), interpolation=cv2.INTER_AREA)
        matrix = matrix @ scaling(columns / half.shape[1], rows / half.shape[0])
        return warp(half, matrix, height, width, fill)
    on_centres = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    return cv2.warpAffine(image, on_centres, (width, height), borderValue=fill)
