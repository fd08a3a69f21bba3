"""Writes a video a frame at a time."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from etils import epath

from s4jax import files
from s4jax.data import video

LONGEST_SIDE = 4096
"""A larger frame is shrunk, since MPEG-4 and most players have limits."""

_RATES = 1, 600  # Frames a second. With two decimals, MPEG-4's clock can count these.


@contextlib.contextmanager
def filming(path: epath.Path, clip: video.Clip) -> Iterator[Callable[[np.ndarray], None]]:
    """Gives a function that adds an RGB frame. The MP4 file has `clip`'s mean frame rate."""
    rate = np.clip(clip.rate, *_RATES).round(2)
    scale = min(LONGEST_SIDE / max(clip.size), 1)
    size = [max(2 * round(side * scale / 2), 2) for side in clip.size[::-1]]  # They must be even.
    with tempfile.NamedTemporaryFile(suffix=".mp4") as local:
        writer = cv2.VideoWriter(local.name, cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
        if not writer.isOpened():
            raise OSError(f"{path}: OpenCV cannot write MPEG-4 video")

        frame_count = 0

        def add(pixels: np.ndarray) -> None:
            nonlocal frame_count
            frame_count += 1
            writer.write(cv2.cvtColor(cv2.resize(pixels, size), cv2.COLOR_RGB2BGR))

        try:
            yield add
        finally:
            writer.release()
        # OpenCV raises no error if a write fails, as on a full disk.
        if (
            frame_count
            and cv2.VideoCapture(local.name).get(cv2.CAP_PROP_FRAME_COUNT) != frame_count
        ):
            raise OSError(
                f"{clip.name}: OpenCV did not write all {frame_count} drawn frames to "
                f"{local.name}. Check the free space in TMPDIR."
            )
        with files.publishing(path) as file:
            shutil.copyfileobj(local, file)
