"""Generated video: a shaky camera pans across a scene."""

import dataclasses
import pathlib
import re
import tempfile
from collections.abc import Iterator

import cv2
import numpy as np
from etils import epath

from s4jax import files, outputs
from s4jax.data.synth import camera
from s4jax.data.synth.scenes import World
from s4jax.geometry import affine

_ROOM = 1.25  # The scene's sides, relative to the frame's.
_FRAMES_A_SECOND = 10
_CLIP_NAME = re.compile(r"clip-\d+\.mp4")


def frames(world: World, seed: int, number: int, length: int) -> Iterator[np.ndarray]:
    """Each frame is blurred anew, so a word that is plain in one may be hard in the next."""
    rng, style = np.random.default_rng([seed, number]), world.style
    height, width = (int(_ROOM * side) for side in style.size)
    fewest, most = (round(_ROOM**2 * count) for count in style.signs)
    wider = dataclasses.replace(style, size=(height, width), signs=(fewest, most))
    scene, _ = dataclasses.replace(world, style=wider).scene(rng)
    start, end = rng.uniform(0, (width - style.size[1], height - style.size[0]), (2, 2))
    for corner in np.linspace(start, end, length):
        view = affine.warp(scene, affine.translation(*-corner), *style.size)
        yield camera.capture(view, style, rng)[0]


def film(world: World, folder: pathlib.Path, clips: int, length: int, seed: int) -> None:
    """Writes those of the MP4 files that `folder` does not have yet."""
    directory = epath.Path(folder)
    outputs.require_owned_directory(directory, lambda path: bool(_CLIP_NAME.fullmatch(path.name)))
    codec, size = cv2.VideoWriter.fourcc(*"mp4v"), world.style.size[::-1]
    for number in range(clips):
        if (path := directory / f"clip-{number}.mp4").exists():
            continue
        with tempfile.NamedTemporaryFile(suffix=".mp4") as local_file:
            writer = cv2.VideoWriter(local_file.name, codec, _FRAMES_A_SECOND, size)
            for pixels in frames(world, seed, number, length):
                writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
            writer.release()
            files.publish(path, local_file.read())
