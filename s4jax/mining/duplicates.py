"""Near-duplicate images, told by the detail in their grey thumbnails.

Embeddings cannot tell them: a small, rough copy is often further from its original than unrelated
photos are. Here a distance is 1 minus a correlation, so that unrelated images are about 1 apart.
"""

import itertools
from collections.abc import Iterable

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from s4jax.data.prefetch import prefetch

type Views = tuple[np.ndarray, np.ndarray]

SIDE = 32
VERSION = 2
"""Names what `thumbnail` makes, so that a cache does not serve another kind."""

_RIVAL, _RATIO = 8, 0.3  # A copy is within this share of the distance to the eighth nearest image.
_ALWAYS = 0.02  # So near is a copy however many rivals are, since they may be copies too.
_ROUGH = 0.1  # Shrinking and compression leave a copy no further off than this.
_SPOTS, _SPOTS_SHARE = 50, 0.7  # More of a difference than this, in so few pixels, is movement.
_FLAT, _INSIDE, _EDGE = 4, 12, 8  # In grey levels: a border's noise, its end, and the step there.
_NOISE = 0.25  # In grey levels. Images with less detail than this are all the same blank.
_BLUR = cv2.GaussianBlur(np.eye(SIDE, dtype=np.float32), (1, 13), sigmaX=0, sigmaY=2)
_MAX_WARP = 0.35  # Past this change of scale or shear, an alignment has found no light crop.
_ALIGNMENT_ENDS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)


def thumbnail(pixels: UInt8[np.ndarray, "height width 3"]) -> UInt8[np.ndarray, "2 side side"]:
    """Two views: the whole image, and what lies inside its borders, if it has any."""
    return resize_views(extract_views(pixels), SIDE)


def extract_views(pixels: UInt8[np.ndarray, "height width 3"]) -> Views:
    """Returns the greyscale image, and its crop without uniform borders."""
    whole = inside = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    for _ in range(8):  # Twice round, since bars of one colour may hold bars of another.
        inside = np.rot90(inside[_border(inside) :])
    return whole, inside


def resize_views(views: Views, side: int) -> UInt8[np.ndarray, "2 side side"]:
    return np.stack([cv2.resize(x, (side, side), interpolation=cv2.INTER_AREA) for x in views])


class ThumbnailIndex:
    def __init__(self, thumbnails: np.ndarray) -> None:
        self._signatures = _signatures(thumbnails)

    def compute_distances(self, thumbnails: np.ndarray) -> Float[np.ndarray, "n indexed"]:
        """Returns 1 minus the correlation of each of `thumbnails` with each indexed one."""
        return _distances(thumbnails, self._signatures)


class Originals:
    """Images whose copies are looked for, as their thumbnails and their embeddings."""

    def __init__(self, thumbnails: np.ndarray, vectors: np.ndarray) -> None:
        self._thumbnails, self._signatures = thumbnails, _signatures(thumbnails)
        self._vectors = vectors.astype(np.float32)

    def copied_by(self, thumbnails: np.ndarray, vectors: np.ndarray) -> Int[np.ndarray, " n"]:
        """For each image, the original that it is a copy of, or -1."""
        distances = _distances(thumbnails, self._signatures)
        nearest, limits = distances.argmin(axis=1), _limits(distances)
        # A crop moves the detail but hardly the embedding, which so names the one worth aligning.
        alike = (vectors.astype(np.float32) @ self._vectors.T).argmax(axis=1)
        pairs = zip(thumbnails[:, 1], self._thumbnails[alike, 1], strict=True)
        aligned = np.fromiter(prefetch(lambda pair: _distance_as_crop(*pair), pairs), float)
        cropped = np.where(aligned <= limits, alike, -1)
        copied = distances.min(axis=1) <= limits
        for image in np.flatnonzero(~copied & (distances.min(axis=1) <= _ROUGH)):
            copied[image] = self._is_from_burst(thumbnails[image], distances[image])
        return np.where(copied, nearest, cropped)

    def _is_from_burst(self, image: np.ndarray, distances: Float[np.ndarray, " others"]) -> bool:
        """The ratio test again, with the nearest original's own repeats not counted as rivals.

        A still camera repeats itself too, but what moves differs in spots, a rough copy all over.
        """
        nearest = distances.argmin()
        views = _signatures(np.concatenate([image, image[..., ::-1]]))
        pairs = itertools.product(views, self._signatures[nearest])
        change = np.sort(min(((own - other) ** 2 for own, other in pairs), key=np.sum))
        if change[-_SPOTS:].sum() > _SPOTS_SHARE * change.sum():
            return False
        repeated = _distances(self._thumbnails[[nearest]], self._signatures) <= _ALWAYS
        repeated[0, nearest] = False
        return distances[nearest] <= _limits(np.where(repeated, 1, distances))[0]


def repeats(groups: Iterable[np.ndarray], thumbnails: np.ndarray) -> dict[int, int]:
    """Maps each image that repeats another in one of its groups to the one that stands for both.

    A group lists positions in `thumbnails`, the preferred first. An image that stands for others
    is never replaced itself, or a slow pan would collapse, link by link, to a single frame.
    """
    leaders: dict[int, int] = {}
    for group in groups:
        distances = _distances(thumbnails[group], _signatures(thumbnails[group]))
        close = distances <= _limits(distances)[:, None]
        for position in np.argsort([image not in leaders for image in group], kind="stable"):
            image = int(group[position])
            if leaders.setdefault(image, image) == image:
                for other in group[close[position]].tolist():
                    leaders.setdefault(other, image)
    return {image: leader for image, leader in leaders.items() if image != leader}


def _border(grey: UInt8[np.ndarray, "height width"]) -> int:
    """How many rows at the top are a bar of one colour, whose edge would outweigh the picture."""
    colour = np.float32(np.median(grey[0]))
    if np.abs(grey[0] - colour).mean() > _FLAT:
        return 0
    end = int((np.abs(grey - colour).mean(axis=1) > _INSIDE).argmax())
    if not 0 < end < len(grey) - SIDE // 2:
        return 0
    # A bar ends all at once. A clear sky fades, or ends at an outline.
    step = np.abs(grey[end + 3].astype(int) - grey[max(end - 2, 0)])
    return end + 1 if np.median(step) >= _EDGE else 0  # The last row is a blend of both.


def _limits(distances: Float[np.ndarray, "n others"]) -> Float[np.ndarray, " n"]:
    """Lowe's ratio test: where all images are alike, as from one camera, a copy must be nearer."""
    padded = np.pad(distances, [(0, 0), (0, _RIVAL)], constant_values=1)
    return np.maximum(_RATIO * np.partition(padded, _RIVAL - 1)[:, _RIVAL - 1], _ALWAYS)


def _distances(thumbnails: np.ndarray, signatures: np.ndarray) -> Float[np.ndarray, "n others"]:
    """The nearer of each image and its mirror image counts.

    A faint border may be found in only one of two copies, so an inside is compared with a whole
    too. Two wholes never are: unrelated images share borders.
    """
    views = _signatures(thumbnails), _signatures(thumbnails[..., ::-1])
    best = np.full((len(thumbnails), len(signatures)), -1, np.float32)
    for view, (own, other) in itertools.product(views, [(1, 1), (0, 1), (1, 0)]):
        np.maximum(best, view[:, own] @ signatures[:, other].T, out=best)
    return 1 - best


def _signatures(thumbnails: np.ndarray) -> Float[np.ndarray, "... values"]:
    """Unit vectors of what a blur removes. What it leaves, such as sky over grass, is common."""
    grey = thumbnails.astype(np.float32)
    detail = (grey - _BLUR @ grey @ _BLUR.T).reshape(*grey.shape[:-2], SIDE * SIDE)
    floor = np.full((*grey.shape[:-2], 1), _NOISE * SIDE, np.float32)
    detail = np.concatenate([detail, floor], axis=-1)
    return detail / np.linalg.norm(detail, axis=-1, keepdims=True)


def _distance_as_crop(image: np.ndarray, original: np.ndarray) -> float:
    return min(_aligned_distance(view, original) for view in (image, cv2.flip(image, 1)))


def _aligned_distance(image: np.ndarray, original: np.ndarray) -> float:
    start = np.eye(2, 3, dtype=np.float32)
    try:
        _, warp = cv2.findTransformECC(image, original, start, cv2.MOTION_AFFINE, _ALIGNMENT_ENDS)
    except cv2.error:  # Its way of saying that the two have nothing in common.
        return 1.0
    if np.abs(warp[:, :2] - np.eye(2)).max() > _MAX_WARP:
        return 1.0
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    moved = cv2.warpAffine(
        original, warp, image.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return 1 - float(np.dot(*_signatures(np.stack([image, moved]))))
