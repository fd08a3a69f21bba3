"""Encoded images. Their pixels are always the upright ones: EXIF orientation is applied."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from s4jax.errors import InputError
from s4jax.geometry import affine

HEIF_SUFFIXES = (".avif", ".heic", ".heif", ".hif")
"""Only AVIF is decoded. HEIC files are listed as images so that `header` can reject them."""
SUFFIXES = (
    *(".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"),
    *HEIF_SUFFIXES,
)
MAX_PIXELS = 200_000_000

# Bytes 4 to 12 of the file: the `ftyp` box and its major brand.
_AVIF_SIGNATURES = (b"ftypavif", b"ftypavis")
_HEIC_SIGNATURES = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_PILLOW_ERRORS = (OSError, RuntimeError, SyntaxError, ValueError)
_CORRUPT_MESSAGE = "the image is truncated or damaged"
# A 16-bit image whose values span less than this comes from a sensor of at most 14 bits.
_MIN_FULL_RANGE_SPAN = 2**14

Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is lower; `header` enforces ours.

# For each EXIF orientation, the linear part of the map from stored to upright pixels.
_TURNS = {
    1: [[1, 0], [0, 1]],
    2: [[-1, 0], [0, 1]],
    3: [[-1, 0], [0, -1]],
    4: [[1, 0], [0, -1]],
    5: [[0, 1], [1, 0]],
    6: [[0, -1], [1, 0]],
    7: [[0, -1], [-1, 0]],
    8: [[0, 1], [-1, 0]],
}


class UnreadableImage(InputError):
    """Gives the cause alone. Whoever knows the image's name adds it."""


@dataclass(frozen=True)
class Header:
    stored_size: tuple[int, int]
    """Height and width before the image is turned."""
    orientation: int
    """EXIF's number, from 1 (already upright) to 8."""

    @property
    def size(self) -> tuple[int, int]:
        """Height and width of the upright image."""
        return self.stored_size[::-1] if self.orientation > 4 else self.stored_size

    @property
    def turn(self) -> np.ndarray:
        """The affine map from stored to upright pixels."""
        linear = np.eye(3)
        linear[:2, :2] = _TURNS[self.orientation]
        far_corner = affine.apply(linear, np.array(self.stored_size[::-1]))
        return affine.translation(*np.maximum(-far_corner, 0)) @ linear


def header(encoded: bytes) -> Header:
    """Reads no pixels, and refuses an image that has too many."""
    try:
        image = Image.open(io.BytesIO(encoded))
    except _PILLOW_ERRORS as error:
        if encoded[4:12] in _HEIC_SIGNATURES:
            raise UnreadableImage("HEIC is not supported; convert it to JPEG or PNG") from error
        raise UnreadableImage("not an image, or its header is damaged") from error
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImage(
            f"{image.width}x{image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    return Header((image.height, image.width), _orientation(image))


def _orientation(image: Image.Image) -> int:
    """As OpenCV sees it. Pillow's `getexif` heeds XMP too, and decodes the whole of a PNG."""
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    except Exception:  # Damaged EXIF turns nothing. Pillow meets it with errors of every kind.
        return 1
    return orientation if orientation in _TURNS else 1


def check(encoded: bytes) -> None:
    """Raises unless `decode` will work, and will give the size that `header` states."""
    expected_size = header(encoded).size
    pixels = _decode(encoded, cv2.IMREAD_GRAYSCALE)
    if pixels.dtype not in (np.uint8, np.uint16, np.int16):
        raise UnreadableImage(f"{pixels.dtype} pixels are not supported; convert to 8 or 16 bits")
    if pixels.shape[:2] != expected_size:
        raise UnreadableImage("its header and its pixels disagree about its orientation")


def decode(encoded: bytes) -> np.ndarray:
    """uint8 [height, width, 3], RGB. Pass bytes of unknown origin through `check` first."""
    pixels = _decode(encoded, cv2.IMREAD_COLOR_RGB)
    return pixels if pixels.dtype == np.uint8 else _convert_to_uint8(pixels)


def _convert_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Keeps the high byte of full-range uint16 data, and min-max normalizes narrower data.

    The range is measured after a 3x3 median filter, which removes dead and hot sensor pixels.
    """
    filtered = cv2.medianBlur(pixels, 3)
    reference = filtered if filtered.min() < filtered.max() else pixels
    minimum, maximum = int(reference.min()), int(reference.max())
    if pixels.dtype == np.uint16 and not 0 < maximum - minimum < _MIN_FULL_RANGE_SPAN:
        return (pixels >> 8).astype(np.uint8)
    scale = 255 / max(maximum - minimum, 1)
    return cv2.convertScaleAbs(pixels.clip(minimum, maximum), alpha=scale, beta=-minimum * scale)


def _decode_avif(encoded: bytes) -> np.ndarray:
    """Decodes with Pillow, because OpenCV ignores AVIF's rotation and mirror properties."""
    try:
        return np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))).convert("RGB"))
    except _PILLOW_ERRORS as error:
        raise UnreadableImage(_CORRUPT_MESSAGE) from error


def _decode(encoded: bytes, mode: int) -> np.ndarray:
    if encoded[4:12] in _AVIF_SIGNATURES:
        return _decode_avif(encoded)
    try:
        pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), mode | cv2.IMREAD_ANYDEPTH)
    except cv2.error as error:
        raise UnreadableImage("the image is empty, or a side is too long to decode") from error
    if pixels is None:
        raise UnreadableImage(_CORRUPT_MESSAGE)
    return pixels


def encode(pixels: np.ndarray, quality: int = 95) -> bytes:
    """RGB pixels as a JPEG."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
