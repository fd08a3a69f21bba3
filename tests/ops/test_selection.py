import numpy as np

from s4jax.ops.selection import vote_boxes


def test_box_voting_averages_only_overlapping_candidates_of_the_same_class():
    lefts = np.float32([0, 2, 1, 8, 1])
    boxes = np.float32([0, 0, 10, 10]) + lefts[:, None] * np.float32([1, 0, 1, 0])
    scores, labels = np.float32([0.9, 0.3, 0.8, 0.5, -np.inf]), np.int32([0, 0, 1, 0, 0])
    voted = vote_boxes(boxes, scores, labels, np.int32([0, 2]), min_iou=0.6)
    np.testing.assert_allclose(voted, [[0.5, 0, 10.5, 10], boxes[2]], atol=1e-5)
