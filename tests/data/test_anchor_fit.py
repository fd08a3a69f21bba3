import pytest

from s4jax.config import ModelConfig
from s4jax.data.dataset import from_examples
from s4jax.data.summary import summarise
from s4jax.structures import Example, Objects, Source, State


def image(sides, size=(800, 1000), **columns):
    boxes = [[0, 0, width, height] for width, height in sides]
    return Example(b"", *size, Source("a.jpg"), Objects.of(boxes, **columns))


def fit(*examples, **fields):
    return summarise(from_examples("data", examples, ["a"]), ModelConfig(**fields)).anchors


@pytest.mark.parametrize(
    ("sides", "fields", "cause", "field"),
    [
        ((22, 22), {}, "too_small", "lower model.anchor_sizes"),
        ((730, 730), {}, "too_large", "raise model.anchor_sizes"),
        ((200, 20), {}, "too_wide", "add a lower ratio"),
        ((20, 200), {}, "too_tall", "add a higher ratio"),
        ((100, 100), {"anchor_sizes": (8, 16, 32, 256, 512)}, "between_anchors", "more closely"),
    ],
)
def test_a_misfit_has_one_cause_and_its_advice(sides, fields, cause, field):
    found = fit(image([sides, (32, 32)]), **fields)
    assert {name: share for name, share in found.misfits.items() if share} == {cause: 0.5}
    assert field in found.advice


def test_following_the_advice_cures_wide_boxes():
    assert "suit" in fit(image([(200, 20)]), anchor_ratios=(0.1, 1)).advice


def test_each_image_counts_at_the_size_that_the_model_sees():
    found = fit(
        image([(16, 16), (23, 23)], (400, 500)),  # Doubled, so 46 is past the midpoint of 45.3.
        image([]),
        image([(512, 512), (1, 1)], (1000, 2666), states=[State.POSITIVE, State.IGNORE]),  # Halved.
        image([(23, 23)]),
    )
    assert found.nearest_size == {32: 0.5, 64: 0.25, 128: 0, 256: 0.25, 512: 0}
    assert not any(found.misfits.values())


def test_data_without_positives_has_no_fit():
    assert fit(image([])) is None
