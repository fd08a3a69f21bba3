"""Small data sets on disk, in each format."""

import io
import json

import numpy as np
import pytest
from PIL import ExifTags, Image


@pytest.fixture(scope="session")
def picture():
    """Encodes seeded noise, or the given pixels, with an optional EXIF orientation."""

    def encode(pixels=None, *, seed=0, format="JPEG", orientation=None):
        if pixels is None:
            pixels = np.random.default_rng(seed).integers(0, 256, (40, 60, 3), np.uint8)
        exif, encoded = Image.Exif(), io.BytesIO()
        if orientation is not None:
            exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(pixels).save(encoded, format, exif=exif, lossless=True)
        return encoded.getvalue()

    return encode


@pytest.fixture
def lay_out(tmp_path, picture):
    """Writes {name: bytes, text, JSON, or None for a 60x40 image} and returns their folder."""

    def write(files):
        for seed, (name, content) in enumerate(files.items()):
            if content is None:
                content = picture(seed=seed)
            elif isinstance(content, dict | list):
                content = json.dumps(content)
            path = tmp_path / "source" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "source"

    return write
