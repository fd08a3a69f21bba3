"""What a search knows of each image, made part by part and kept on disk."""

import dataclasses
import io
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from etils import epath

from s4jax import files
from s4jax.data import images
from s4jax.data.dataset import Dataset
from s4jax.data.pools import digest
from s4jax.data.prefetch import prefetch
from s4jax.mining import duplicates

PART_IMAGES = 256
_SIDE = 224  # ImageNet's. The image is squeezed, not cropped: objects lie at its edges too.


@dataclasses.dataclass(frozen=True)
class Describer:
    embed: Callable[[np.ndarray], np.ndarray]
    """From square uint8 pictures to unit vectors."""
    key: object
    """Its `repr` stands for `embed`."""
    folder: epath.Path

    def __call__(self, dataset: Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each part's rows in the data set, and a `thumbnail` and a `vector` for each of them."""
        for start in range(0, len(dataset), PART_IMAGES):
            rows = np.arange(start, min(start + PART_IMAGES, len(dataset)))
            contents = dataset.index["digest"][rows].tolist()
            name = digest((self.key, duplicates.VERSION, contents))[:32]
            if not (path := self.folder / f"{name}.npy").exists():
                with files.publishing(path) as file:
                    np.save(file, self._describe(dataset, rows))
            yield rows, np.load(io.BytesIO(path.read_bytes()))

    def _describe(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        def picture(row: int) -> np.ndarray:
            pixels = images.decode(dataset.read(row).image)
            return cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)

        pictures = np.stack(list(prefetch(picture, rows.tolist())))
        thumbnails, vectors = np.stack([*map(duplicates.thumbnail, pictures)]), self.embed(pictures)
        columns = [("thumbnail", "u1", thumbnails.shape[1:]), ("vector", "<f2", vectors.shape[1:])]
        return np.array(list(zip(thumbnails, vectors, strict=True)), columns)
