"""One self-contained HTML page that shows what a data set holds."""

from collections.abc import Sequence

import numpy as np
from etils import epath

from s4jax.data import images
from s4jax.data.dataset import Dataset
from s4jax.report import pages, pictures
from s4jax.structures import Example

_THUMBNAIL_SIDE = 640


def write_gallery(
    path: epath.PathLike, dataset: Dataset, summary_text: str, count: int = 48
) -> None:
    """Shows `count` images, evenly spread over the data set, with their labels drawn on."""
    rows = np.linspace(0, len(dataset) - 1, min(count, len(dataset))).round().astype(int)
    pages.write(
        epath.Path(path),
        "gallery.html",
        name=dataset.name,
        total=len(dataset),
        summary=summary_text,
        figures=[_figure(example, dataset.classes) for example in dataset.subset(rows)],
    )


def _figure(example: Example, classes: Sequence[str]) -> dict[str, str]:
    pixels, objects = images.decode(example.image), example.objects
    return {
        "jpeg": pictures.thumbnail(pixels, objects, classes, _THUMBNAIL_SIDE),
        "name": str(example.source),
        "details": ", ".join([f"{example.width}x{example.height}", *pictures.tally(objects)]),
    }
