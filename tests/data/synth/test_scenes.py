import dataclasses
import pathlib
import shutil

import cv2
import matplotlib
import numpy as np
import pytest
from etils import epath

from s4jax.data import images, video
from s4jax.data.synth import fonts, footage, lettering, scenes, signs
from s4jax.data.synth.style import Style
from s4jax.errors import InputError
from s4jax.structures import State
from tests import toy

SMALL = Style(size=(160, 256), signs=(2, 4), letter_height=12, spread=0.2, clutter=3)
BUNDLED = pathlib.Path(matplotlib.get_data_path(), "fonts/ttf")


@pytest.fixture(scope="module")
def world():
    return scenes.World(SMALL, fonts.load())


def filled(size, quadrangles):
    mask = np.zeros(size, np.uint8)
    for corners in quadrangles:
        cv2.fillPoly(mask, [(corners - 0.5).round().astype(np.int32)], (1,))
    return mask.astype(bool)


@pytest.mark.parametrize("seed", range(20))
def test_the_boxes_hold_all_the_ink_and_touch_it_on_every_side(world, seed):
    ink = lettering.text(world.fonts, Style(), np.random.default_rng(seed))
    rest = ink.coverage.copy()
    for left, top, right, bottom in ink.words.round().astype(int):
        x, y, width, height = cv2.boundingRect(ink.coverage[top:bottom, left:right])
        assert [x, y, width, height] == pytest.approx([0, 0, right - left, bottom - top], abs=2)
        rest[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = 0
    assert not rest.any()


@pytest.mark.parametrize("seed", range(20))
def test_a_quadrangle_follows_its_word_through_the_perspective(seed):
    """Hangs a solid block and a blank twice over, so that the difference is the block alone."""
    block, pictures = np.full((40, 160), 255, np.uint8), []
    for coverage in (block, 0 * block):
        pixels, taken = np.full((400, 600, 3), 200, np.uint8), np.zeros((400, 600), bool)
        ink = lettering.Ink(coverage, np.array([[0, 0, 160, 40]]))
        style = Style(letter_height=40, spread=0.1, contrast=(150, 150))
        words = signs.hang(ink, pixels, taken, style, np.random.default_rng(seed))
        pictures.append(pixels.astype(int))
    drawn, label = np.abs(pictures[0] - pictures[1]).max(axis=-1) > 70, filled((400, 600), words)
    assert (drawn & label).sum() > 0.98 * drawn.sum()
    assert drawn.sum() > 0.6 * label.sum()


def test_words_lie_inside_the_picture_and_have_the_sizes_of_a_street(world):
    street = dataclasses.replace(world, style=Style())
    objects = sum((street.still(0, n).objects for n in range(1, 6)), street.still(0, 0).objects)
    assert (objects.boxes >= 0).all()
    assert (objects.boxes[:, 2:] <= (1280, 720)).all()
    corners = np.array([shape.parts[0] for shape in objects.shapes])
    heights = np.linalg.norm(corners[:, 3] - corners[:, 0], axis=-1)
    # ICDAR 2015's quartiles are about 18 and 36 pixels.
    assert np.percentile(heights, [25, 75]) == pytest.approx([18, 36], rel=0.3)


def test_words_too_small_to_read_are_ignored(world):
    specks = dataclasses.replace(world, style=dataclasses.replace(SMALL, letter_height=3))
    assert set(specks.still(0, 0).objects.states) == {State.IGNORE}


def test_an_interrupted_job_ends_with_the_same_records(world, tmp_path, monkeypatch):
    monkeypatch.setattr(scenes, "_PART_IMAGES", 2)
    whole = world.write(tmp_path / "whole", 5)
    assert len({example.image for example in whole}) == 5
    with monkeypatch.context() as patch:
        still = scenes.World.still
        patch.setattr(scenes.World, "still", lambda *given: still(*given[:2], [0, 1][given[2]]))
        with pytest.raises(IndexError):
            world.write(tmp_path / "resumed", 5)
    assert world.write(tmp_path / "resumed", 5).fingerprint == whole.fingerprint
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        world.write(tmp_path / "whole", 5, seed=1)


@pytest.mark.parametrize("size", [(1, 1), (20, 3000), (900, 700)])
def test_a_photograph_of_any_size_becomes_the_background(world, size):
    red = images.encode(np.full((*size, 3), (250, 0, 0), np.uint8))
    photos = toy.shapes("a", 1)
    photo = dataclasses.replace(photos.read(0), image=red)
    photos = dataclasses.replace(photos, read=lambda row: photo)
    pixels = images.decode(dataclasses.replace(world, photos=photos).still(0, 0).image)
    red, green, _ = np.median(pixels, axis=(0, 1))
    assert red > green + 80


def test_unusable_fonts_are_named_and_passed_over(tmp_path, caplog):
    (tmp_path / "broken.ttf").write_bytes(b"no font")
    (tmp_path / "empty.otf").touch()
    shutil.copy(BUNDLED / "STIXSizOneSymReg.ttf", tmp_path / "symbols.ttf")
    for name in ("cmex10.ttf", "LastResortHE-Regular.ttf"):
        shutil.copy(BUNDLED / name, tmp_path / f"x-{name}")
    with pytest.raises(InputError, match=r"holds no \.ttf"):
        fonts.load(tmp_path)
    assert "broken.ttf, empty.otf, symbols.ttf" in caplog.text
    shutil.copy(BUNDLED / "DejaVuSans.ttf", tmp_path / "Été 1.TTF")
    (font,) = fonts.load(tmp_path)
    assert len(font.glyphs["H"].ink) == pytest.approx(fonts.CAPITAL, abs=1)


def test_footage_reads_back_as_the_frames_that_were_filmed(world, tmp_path):
    footage.film(world, tmp_path, clips=2, length=6, seed=0)
    _, clip = video.find_clips(epath.Path(tmp_path))
    pairs = zip(clip.read([range(clip.length)]), footage.frames(world, 0, 1, 6), strict=True)
    assert max(np.abs(frame.pixels - pixels.astype(int)).mean() for frame, pixels in pairs) < 8
