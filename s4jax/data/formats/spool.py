"""Video frames in any order and from any thread, although a video only decodes forwards."""

import os
import tempfile
import threading
import weakref
from collections.abc import Container, Mapping, Sequence

from s4jax.data import images
from s4jax.data.video import Clip


class Spool:
    """When a video is first needed, its wanted frames go to a temporary file as JPEGs. So it is
    decoded once, and memory stays flat."""

    def __init__(self, wanted: Mapping[str, Sequence[int]], labelled: Container[str]) -> None:
        """`wanted` has the frames that may be asked for, by their clip's name. The clips named in
        `labelled` yield only the frames whose numbers are exact."""
        self._wanted, self._labelled = wanted, labelled
        self._spans: dict[str, dict[int, tuple[int, int]]] = {}
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the data set)
        weakref.finalize(self, self._file.close)

    def read(self, clip: Clip, number: int) -> bytes:
        with self._lock:
            if clip.name not in self._spans:
                self._spans[clip.name] = self._decode(clip)
            if number not in self._spans[clip.name]:
                raise images.UnreadableImage("the video is truncated or damaged")
            offset, length = self._spans[clip.name][number]
            self._file.seek(offset)
            return self._file.read(length)

    def _decode(self, clip: Clip) -> dict[int, tuple[int, int]]:
        """Each frame's offset and length."""
        self._file.seek(0, os.SEEK_END)
        bursts = [range(number, number + 1) for number in sorted(self._wanted[clip.name])]
        return {
            frame.source.frame: (self._file.tell(), self._file.write(images.encode(frame.pixels)))
            for frame in clip.read(bursts, exact=clip.name in self._labelled)
        }
