import dataclasses
import json
import subprocess
import sys

import cv2
import jax
import numpy as np
import pytest

from s4jax.config import ModelConfig
from s4jax.data import images
from s4jax.errors import InputError
from s4jax.geometry import canvas
from s4jax.inference import export, resizing
from s4jax.inference.finder import Finder
from s4jax.inference.predictor import fit_to_canvas
from s4jax.models.model import Model
from s4jax.ops.selection import Found
from tests import toy

WITHOUT_S4JAX = """
import pathlib, sys
sys.modules["s4jax"] = sys.modules["flax"] = None
import jax, numpy as np
jax.config.update("jax_disable_most_optimizations", True)  # It compiles sooner.

prepare, detect, paste = (
    jax.export.deserialize(pathlib.Path(f"out/{name}.jax").read_bytes())
    for name in ("prepare", "detect", "paste")
)
assert detect.platforms == ("cpu", "cuda", "tpu")
for name, image in np.load("images.npz").items():
    prepared = prepare.call(image)
    found = detect.call(prepared)
    pasted = paste.call(image, found["boxes"][0], found["masks"][0])
    np.savez(name, **found, **prepared, pasted=pasted)
"""


def test_a_process_without_s4jax_gets_the_same_detections(model, tmp_path):
    pixels = images.decode(toy.shapes("export", 1).read(0).image)
    sizes = {"landscape": (53, 40), "upright": (70, 101), "large": (1203, 907)}
    given = {name: cv2.resize(pixels, size) for name, size in sizes.items()}
    np.savez(tmp_path / "images.npz", **given)
    # The top-scoring class is excluded, so the valid rows must move to the front.
    uniform = Finder(model)(given["landscape"])
    thresholds = tuple(1.0 if index == uniform.classes[0] else 0.05 for index in range(3))
    model = Model(dataclasses.replace(model.card, class_thresholds=thresholds), model.weights)
    export.export(model, tmp_path / "out")
    subprocess.run([sys.executable, "-c", WITHOUT_S4JAX], cwd=tmp_path, check=True)

    for name, image in given.items():
        got, expected = np.load(tmp_path / f"{name}.npz"), Finder(model)(image)
        np.testing.assert_array_equal(got["square"], fit_to_canvas(image, model.card.config).canvas)
        count = got["count"]
        assert count == len(expected) > 0
        assert uniform.classes[0] not in got["classes"][:count]
        assert not got["scores"][count:].any()
        assert got["may_be_truncated"].dtype == bool
        np.testing.assert_allclose(got["boxes"][:count], expected.boxes, atol=1e-2)
        np.testing.assert_allclose(got["scores"][:count], expected.scores, atol=1e-5)
        assert got["category_ids"][:count].tolist() == [(5, 7, 90)[i] for i in expected.classes]
        mask, whole = expected.shapes[0], np.zeros(image.shape[:2], bool)
        rows, columns = mask.pixels.shape
        whole[mask.y : mask.y + rows, mask.x : mask.x + columns] = mask.pixels
        assert (whole ^ got["pasted"]).sum() <= 0.01 * whole.sum()

    about = json.loads((tmp_path / "out/about.json").read_text())
    assert (about["classes"], about["threshold"]) == (["a", "b", "c"], 0.25)
    assert about["class_thresholds"] == list(thresholds)
    with pytest.raises(InputError, match="not empty"):
        export.export(model, tmp_path / "out")


@pytest.mark.parametrize(("short", "long"), [(384, 640), (800, 1333), (128, 96)])
def test_the_size_and_the_canvas_are_the_predictors(short, long):
    def fit(original):
        size, config = (
            resizing.fit_size(original, short, long),
            ModelConfig(short_side=short, long_side=long),
        )
        square = np.zeros((1344, 1344, 0))
        return size, export.on_own_canvas(lambda x: np.array(x.shape[:2]), square, size, config)

    originals = [
        [1, 1],
        [1, 8000],
        [512, 514],
        *np.random.default_rng(0).integers(1, 9000, (300, 2)).tolist(),
    ]
    sizes, canvases = jax.jit(jax.vmap(fit))(np.array(originals))
    assert sizes.tolist() == [list(canvas.fit_size(*each, short, long)) for each in originals]
    assert canvases.tolist() == [list(canvas.canvas_for(*each, short, long)) for each in originals]


@pytest.mark.parametrize(("score", "expected"), [(0.26, False), (0.9, True)])
def test_a_result_that_reaches_the_limits_is_flagged(model, monkeypatch, score, expected):
    """The flag counts confident detections before the class thresholds remove any."""
    config = dataclasses.replace(model.card.config, masks=False)
    model = Model(dataclasses.replace(model.card, config=config), model.weights)
    row_count = config.max_detections
    detections = Found(
        boxes=np.zeros((row_count, 4)),
        scores=np.full(row_count, score),
        classes=np.zeros(row_count, int),
        real=np.ones(row_count, bool),
    )
    monkeypatch.setattr(export, "on_own_canvas", lambda *args: detections)
    prepared = {"square": None, "size": np.array([8, 8]), "original_size": np.array([8, 8])}
    result = export._detect(prepared, model, (0.95, 0.25, 0.25), "float32")
    assert (result["count"], result["may_be_truncated"]) == (0, expected)
