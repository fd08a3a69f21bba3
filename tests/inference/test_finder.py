import dataclasses
import io
import itertools
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import s4jax
from s4jax.data import images
from s4jax.errors import InputError
from s4jax.inference.finder import Finder
from s4jax.models.model import Model
from tests import toy

pytestmark = pytest.mark.usefixtures("one_device")

ENCODED = toy.shapes("finder", 1).read(0).image
PIXELS = images.decode(ENCODED)


def test_importing_the_package_loads_nothing_heavy():
    check = "import s4jax, sys; assert not {'jax', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_every_form_of_an_image_gives_the_same_named_detections(model, anywhere):
    model.save(anywhere / "model")
    (path := anywhere / "a.jpg").write_bytes(ENCODED)
    find, forms = s4jax.load(anywhere / "model"), [PIXELS, ENCODED, path, str(path)]
    expected = find(PIXELS)
    assert expected.names.tolist() == ["abc"[each] for each in expected.classes]
    for found in [*map(find, forms), *find(iter(forms)), *find(PIXELS[None])]:
        np.testing.assert_allclose(found.boxes, expected.boxes, atol=1e-3)


def test_the_stored_threshold_holds_unless_another_is_given(model):
    usual, lower = Finder(model)(PIXELS), Finder(model, threshold=0.05)(PIXELS)
    middle = float(np.median(usual.scores))
    assert usual.scores.min() >= model.card.threshold
    assert 0 < len(Finder(model, threshold=middle)(PIXELS)) < len(usual) <= len(lower)


def test_an_endless_stream_is_read_as_it_is_needed(model):
    assert len(next(Finder(model)(itertools.repeat(PIXELS))))


def test_bad_input_is_named(model, tmp_path, monkeypatch):
    find = Finder(model)
    (tmp_path / "cut.jpg").write_bytes(ENCODED[: len(ENCODED) // 2])
    Image.new("1", (300, 300)).save(large := io.BytesIO(), "png")
    monkeypatch.setattr(images, "MAX_PIXELS", 200 * 200)
    for given, message in [
        (tmp_path / "cut.jpg", "cut.jpg: .*truncated"),
        (tmp_path / "absent.jpg", "absent.jpg: No such"),
        ([ENCODED, large.getvalue()], "Image 2: 300x300 is past the limit"),
        (PIXELS / 255, "uint8"),
    ]:
        with pytest.raises(InputError, match=message):
            list(find(given))
    for options in ({"tile": 0}, {"threshold": 50}):
        with pytest.raises(InputError):
            Finder(model, **options)


def test_tiles_are_advised_once_for_a_far_shrunk_image_and_find_more(model, caplog):
    large = np.tile(PIXELS, (1, 3, 1))
    Finder(model)(PIXELS)
    tiled = Finder(model, tile=128)(large)
    assert not caplog.records
    plain, _ = Finder(model)([large, large])
    assert caplog.text.count("--tile=") == 1
    assert len(tiled) > len(plain)


@pytest.mark.parametrize("tile", [None, 96])
def test_each_class_has_its_validated_threshold(model, tile):
    unfiltered = Finder(model, threshold=0.05, tile=tile)(PIXELS)
    top_class = unfiltered.classes[0]
    thresholds = tuple(1.0 if index == top_class else 0.05 for index in range(3))
    calibrated = Model(dataclasses.replace(model.card, class_thresholds=thresholds), model.weights)
    expected = unfiltered[unfiltered.classes != top_class]
    assert 0 < len(expected) < len(unfiltered)
    np.testing.assert_array_equal(Finder(calibrated, tile=tile)(PIXELS).scores, expected.scores)
    assert len(Finder(calibrated, threshold=0.05, tile=tile)(PIXELS)) == len(unfiltered)


def test_assigning_the_threshold_takes_effect(model):
    finder = Finder(model)
    default_scores = finder(PIXELS).scores
    finder.threshold = high_threshold = float(np.median(default_scores))
    high_scores = default_scores[default_scores >= high_threshold]
    assert len(high_scores) < len(default_scores)
    np.testing.assert_array_equal(finder(PIXELS).scores, high_scores)
    with pytest.raises(InputError, match="between 0 and 1"):
        finder.threshold = 50
    assert finder.threshold == high_threshold
    finder.threshold = None
    np.testing.assert_array_equal(finder(PIXELS).scores, default_scores)
