import contextlib
import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from PIL import Image, ImageOps

from s4jax.data import images
from s4jax.geometry import affine
from tests.data.damage import damaged


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled(picture, format):
    encoded = picture(np.full((2, 3), 32768, np.uint16), format=format)
    np.testing.assert_array_equal(images.decode(encoded), np.full((2, 3, 3), 128))


@pytest.mark.parametrize("size", [(1, 1), (200, 8000), (5000, 10_000)])
def test_extreme_sizes_survive_encoding(size):
    pixels = np.full((*size, 3), [200, 100, 20], np.uint8)
    encoded = images.encode(pixels)
    images.check(encoded)
    decoded = images.decode(encoded)
    assert decoded.shape == pixels.shape
    np.testing.assert_allclose(decoded[::99, ::99], pixels[::99, ::99], atol=2)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(10))
def test_header_and_pixels_are_upright(picture, format, orientation):
    encoded = picture(format=format, orientation=orientation)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))))
    np.testing.assert_array_equal(images.decode(encoded), upright)
    assert images.header(encoded).size == upright.shape[:2]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turn_maps_stored_pixels_to_upright_ones(picture, orientation):
    encoded = picture(format="PNG", orientation=orientation)
    header = images.header(encoded)
    turned = affine.warp(images.decode(picture(format="PNG")), header.turn, *header.size)
    np.testing.assert_array_equal(turned, images.decode(encoded))


def test_a_damaged_exif_block_means_no_rotation():
    encoded = io.BytesIO()
    Image.new("RGB", (6, 4)).save(encoded, "JPEG", exif=b"Exif\0\0damaged!")
    images.check(encoded.getvalue())
    assert images.header(encoded.getvalue()) == images.Header((4, 6), 1)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_orientation_whose_value_is_missing_means_no_rotation():
    encoded, exif = io.BytesIO(), bytes.fromhex("4d4d002a000000080001011200033000000100060000")
    Image.new("RGB", (6, 4)).save(encoded, "WEBP", exif=exif + bytes(4))
    assert images.header(encoded.getvalue()) == images.Header((4, 6), 1)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize("share", [0, 0.005, 0.8])
def test_truncated_images_are_refused(picture, format, share):
    encoded = picture(format=format)
    with pytest.raises(images.UnreadableImage):
        images.check(encoded[: int(share * len(encoded))])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "AVIF"])
def test_any_bytes_decode_or_are_refused(picture, format):
    @given(damaged(picture(np.zeros((4, 6, 3), np.uint8), format=format, orientation=6)))
    def check(encoded):
        with contextlib.suppress(images.UnreadableImage):
            images.check(encoded)
            assert images.decode(encoded).shape == (*images.header(encoded).size, 3)

    check()


@pytest.mark.parametrize("mode", ["L", "P", "LA", "RGBA", "CMYK"])
def test_every_colour_mode_gives_rgb(mode):
    image, encoded = Image.new("RGB", (8, 8), (204, 102, 0)).convert(mode), io.BytesIO()
    image.save(encoded, "JPEG" if mode == "CMYK" else "PNG")
    np.testing.assert_allclose(images.decode(encoded.getvalue()), image.convert("RGB"), atol=2)


def test_a_side_too_long_for_the_decoder_is_refused():
    with pytest.raises(images.UnreadableImage):
        images.check(b"P5 2000000 1 255 " + bytes(2_000_000))


def test_the_size_limit_is_judged_from_the_header(picture):
    def claiming(width, height):
        png = picture(format="PNG")
        chunk = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
        return png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]

    assert images.header(claiming(20_000, 10_000)).size == (10_000, 20_000)
    with pytest.raises(images.UnreadableImage, match="200 megapixels"):
        images.check(claiming(20_001, 10_000))


@pytest.mark.filterwarnings("ignore:Palette images")
def test_real_colour_modes_match_pillow(real_data):
    paths = sorted((real_data / "formats/images").glob("[hpt]*.*"))
    assert len(paths) == 18
    for path in paths:
        images.check(path.read_bytes())
        expected = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        np.testing.assert_allclose(images.decode(path.read_bytes()), expected, atol=2)


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
@pytest.mark.parametrize(("minimum", "maximum"), [(0, 4095), (7200, 7400), (29315, 31015)])
def test_narrow_sixteen_bit_range_keeps_its_contrast(picture, image_format, minimum, maximum):
    pixels = np.full((20, 20), minimum, np.uint16)
    pixels[5:10, 5:10], pixels[10:15, 5:10] = maximum, (3 * minimum + maximum) // 4
    pixels[1, 1], pixels[1, 18] = 0, 65535  # A dead and a hot sensor pixel.
    decoded = images.decode(picture(pixels, format=image_format))
    assert decoded.dtype == np.uint8
    assert decoded[[18, 12, 7, 1, 1], [7, 7, 7, 1, 18], 0].tolist() == [0, 64, 255, 0, 255]


def test_float_pixels_are_rejected_by_type(picture):
    with pytest.raises(images.UnreadableImage, match="float32 pixels are not supported"):
        images.check(picture(np.ones((4, 6), np.float32), format="TIFF"))
