"""Which detection continues which trajectory: the text paper's Eq. 2 to 5.

Overlaps are [detections, trajectories], and a matching maps trajectories to detections.
"""

import cv2
import numpy as np

from s4jax.geometry import boxes


def overlaps(a: np.ndarray, b: np.ndarray, as_polygons: bool) -> np.ndarray:
    """IoU of [n, 4, 2] and [m, 4, 2] convex quadrangles, or of the boxes around them."""
    iou = boxes.iou(boxes.enclose(a), boxes.enclose(b))
    for i, j in zip(*np.nonzero(iou * as_polygons), strict=True):
        shared, _ = cv2.intersectConvexConvex(a[i], b[j])
        iou[i, j] = shared / max(cv2.contourArea(a[i]) + cv2.contourArea(b[j]) - shared, 1e-6)
    return iou


def mutual_best(overlap: np.ndarray, theta: float) -> dict[int, int]:
    """Eq. 4 and 5, repeated: a pair that prefer each other is matched, and leaves the matrix.

    The largest entry left is always such a pair, so one pass in descending order does it.
    """
    matching: dict[int, int] = {}
    taken: set[int] = set()
    pairs = np.argwhere(overlap > theta)
    for detection, trajectory in pairs[
        np.argsort(-overlap[overlap > theta], kind="stable")
    ].tolist():
        if trajectory not in matching and detection not in taken:
            matching[trajectory] = detection
            taken.add(detection)
    return matching


def first_come(overlap: np.ndarray, theta: float) -> dict[int, int]:
    """Eq. 2: the oldest trajectory chooses first. Among dense words it takes its neighbour's."""
    matching, overlap = {}, overlap.copy()
    for trajectory, column in enumerate(overlap.T):
        if column.max(initial=0) > theta:
            matching[trajectory] = int(column.argmax())
            overlap[matching[trajectory]] = 0
    return matching


MATCHERS = {"mutual_best": mutual_best, "first_come": first_come}
