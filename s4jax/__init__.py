"""Self-training for Faster and Mask R-CNN in JAX."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from s4jax.inference.finder import Finder


def load(
    path: str | os.PathLike[str], *, threshold: float | None = None, tile: int | None = None
) -> "Finder":
    """The model in a folder such as RUN/model, ready to be called on images.

    Args:
        threshold: The score threshold for all classes. By default each class has the one that
            validation chose for it.
        tile: Also looks at overlapping tiles with sides of this many pixels.
    """
    # Only now, since hosts that merely read or mine data import this package too.
    from s4jax.inference.finder import Finder
    from s4jax.models import model

    return Finder(model.load(path), threshold, tile)
