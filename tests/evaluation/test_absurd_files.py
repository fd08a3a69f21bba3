"""Valid JSON of any form gives a result or an `InputError`."""

import copy
import functools
import json
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from s4jax.data import images
from s4jax.data.sources import open_data
from s4jax.errors import InputError
from s4jax.evaluation import label_file, metrics, results

OBJECT = {"image_id": 1, "category_id": 7, "bbox": [1, 2, 10, 12], "area": 60, "score": 0.5}
VALID = {
    "images": [{"id": 1, "file_name": "a.jpg", "height": 20, "width": 30}],
    "categories": [{"id": 7, "name": "car"}],
    "annotations": [
        OBJECT | {"segmentation": [[1, 2, 11, 2, 11, 14]]},
        OBJECT | {"segmentation": {"size": [20, 30], "counts": [42, 3, 555]}, "iscrowd": 1},
        OBJECT | {"segmentation": {"size": [20, 30], "counts": "Z13[a0"}, "file_name": "a.jpg"},
        OBJECT,
    ],
}
ABSURD = [
    *(None, True, 0, -1, 0.5, 2**31, 2**64, 10**400, 1e30, 1e300, math.inf, math.nan),
    *("", "x", "\0", "\ud800", "9" * 5000, "o" * 30, [], {}, [[]], [[1, 2, 3, 4]], [2**20] * 2),
    functools.reduce(lambda inner, _: [inner], range(100), 1),
]


def places(value, here=()):
    yield here
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*here, key))


def mutated(place, value):
    holder = [json.loads(json.dumps(VALID))]
    *parents, last = 0, *place
    functools.reduce(operator.getitem, parents, holder)[last] = copy.deepcopy(value)
    return holder[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("absurd")
    (folder / "a.jpg").write_bytes(images.encode(np.zeros((20, 30, 3), np.uint8)))
    return folder


def write(path, content):
    path.write_text(json.dumps(content))
    return path


def score(folder, labels, found, metric="coco"):
    truths, classes, ids = label_file.read(write(folder / "labels.json", labels))
    detections = results.read(write(folder / "found.json", found), truths, classes, ids)
    return metrics.evaluate(metric, truths, detections, classes).headline


def check(folder, content, metric):
    jobs = [
        lambda: score(folder, content, VALID["annotations"], metric),
        lambda: score(folder, VALID, content, metric),
        lambda: len(open_data(write(folder / "labels.json", content))),
    ]
    for job in jobs:
        try:
            assert 0 <= job() <= 1
        except InputError as error:
            assert str(folder) in str(error) or str(error).startswith(("a.jpg", "nothing to"))


def test_the_file_is_valid_before_it_is_changed(folder):
    assert score(folder, VALID, VALID) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=200)
@given(
    st.sampled_from(list(places(VALID))), st.sampled_from(ABSURD), st.sampled_from(metrics.METRICS)
)
def test_one_absurd_value(folder, place, value, metric):
    check(folder, mutated(place, value), metric)


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (("annotations", 1, "segmentation", "size"), [2**20] * 2, r"annotations\[1\].*the limits"),
        (("annotations", 0, "category_id"), math.inf, r"(?s)not valid JSON.*Infinity"),
        (("images", 0, "height"), math.nan, r"(?s)not valid JSON.*NaN"),
    ],
)
def test_the_cause_is_named(folder, place, value, cause):
    with pytest.raises(InputError, match=cause):
        score(folder, mutated(place, value), VALID)
