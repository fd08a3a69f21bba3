"""Whatever a label file holds, it gives a data set or an `InputError`."""

import contextlib
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from s4jax.data import tfexample, tfrecord
from s4jax.data.formats import limits
from s4jax.data.sources import open_data
from s4jax.errors import InputError
from tests.data.damage import damaged

# NumPy warns as a huge coordinate becomes infinite, and the box is then dropped and reported.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

QUADRANGLE = "1,2,20,4,19,12,0,10"
BOX = 'xtl="2" ytl="3" xbr="9" ybr="8"'
SHAPES = f"""<box label="a" {BOX} rotation="10"/><ellipse label="a" cx="9" cy="9" rx="3" ry="2"/>
<polygon label="a" points="1,1;9,1;9,9" group_id="1"/>
<mask label="a" rle="1, 3" left="4" top="5" width="2" height="2" group_id="1"/>"""
YOLO = "0 0.5 0.5 0.2 0.2 3\n1 0 0 0.5 0 0.5 1"
YAML = "train: train.txt\nval: [/old/val]\nnames:\n  0: cat\n  1: dog"
IMAGE, CLIP = {"a.jpg": None}, {"a.avi": None}
POINTS = "".join(f'<Point x="{x}" y="{y}"/>' for x, y in [(1, 1), (9, 1), (9, 9), (1, 9)])
VALID = {
    "icdar": IMAGE | {"gt_a.txt": f"{QUADRANGLE},a"},
    "mlt": IMAGE | {"gt_a.txt": f"{QUADRANGLE},Latin,a"},
    "td500": IMAGE | {"a.gt": "0 0 20 15 20 10 0.5"},
    "total_text": IMAGE | {"a.jpg.txt": f"{QUADRANGLE},0,5,a"},
    "official total_text": IMAGE
    | {"poly_gt_a.txt": "x: [[1 9 9]], y: [[1 1 9]], ornt: [u'c'], transcriptions: [u'a']"},
    "voc": IMAGE
    | {
        "a.xml": "<annotation><size><width>60</width><height>40</height></size><object>"
        "<name>a</name><difficult>0</difficult><bndbox><xmin>1</xmin><ymin>3</ymin><xmax>9</xmax>"
        "<ymax>9</ymax></bndbox></object></annotation>"
    },
    "coco by another name": IMAGE
    | {
        "result.json": {
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "categories": [{"id": 1, "name": "a"}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}],
        }
    },
    "yolo": IMAGE | {"a.txt": YOLO, "data.yaml": YAML, "train.txt": "./a.jpg"},
    "darknet": IMAGE | {"a.txt": YOLO, "obj.names": "cat\ndog"},
    "cvat": IMAGE
    | {
        "annotations.xml": '<annotations><image id="0" name="a.jpg" width="60" height="40">'
        f"{SHAPES}</image></annotations>"
    },
    "cvat video": CLIP
    | {
        "annotations.xml": "<annotations><meta><task><start_frame>0</start_frame><stop_frame>1"
        "</stop_frame><source>a.avi</source></task></meta>"
        f'<track id="0" label="a"><box frame="1" outside="0" {BOX}/></track></annotations>'
    },
    "mot": {"img1/1.jpg": None, "gt.txt": "1,1,2,3,9,9,1,1,1"},
    "icdar_video": CLIP
    | {"a.xml": f'<Frames><frame ID="1"><object ID="1">{POINTS}</object></frame></Frames>'},
}
TEXTS = [
    (format, name)
    for format, files in VALID.items()
    for name, content in files.items()
    if isinstance(content, str)
]


@pytest.fixture
def source(lay_out, footage):
    return lambda format: lay_out(
        VALID[format] | dict.fromkeys({*VALID[format]} & {*CLIP}, footage)
    )


def survive(folder):
    with contextlib.suppress(InputError):
        dataset = open_data(folder)
        objects = dataset.read(0).objects
        assert np.isfinite(objects.boxes).all()
        assert np.isin(objects.classes, range(len(dataset.classes))).all()


@pytest.mark.parametrize("format", VALID)
def test_no_format_passes_for_unlabelled(source, format):
    assert open_data(source(format)).index["positives"].any()


@pytest.mark.parametrize(("format", "name"), TEXTS)
def test_any_text_file(source, format, name):
    folder = source(format)

    @given(damaged(VALID[format][name].encode()))
    def check(content):
        (folder / name).write_bytes(content)
        survive(folder)

    check()


@pytest.mark.parametrize("format", ["tfrecord", "tfds"])
def test_any_record(lay_out, picture, format):
    """The checksums are right, or nothing would get past them."""
    name, info = "a-train.tfrecord-00000-of-00001", "dataset_info.json"
    corners = {"xmin": 0.1, "ymin": 0.1, "xmax": 0.5, "ymax": 0.5}
    features = {f"image/object/bbox/{key}": np.array(value) for key, value in corners.items()} | {
        "image/encoded": picture(),
        "image/object/class/text": b"a",
        "image/object/class/label": np.array(1),
        "image/object/mask": picture(np.ones((40, 60), np.uint8), format="PNG"),
        "image/object/is_crowd": np.array(0),
    }
    files = {}
    if format == "tfds":
        bbox = np.array([*corners.values()])
        features = {"image": picture(), "objects/bbox": bbox, "objects/label": np.array(0)}
        splits = json.dumps({"splits": [{"name": "train", "shardLengths": ["1"]}]}).encode()
        files = {info: splits, "features.json": b"{}", "objects-label.labels.txt": b"a"}
    files[name] = tfrecord.frame(tfexample.serialise(features))
    assert open_data(lay_out(files)).index["positives"].tolist() == [1]
    kinds = st.floats(width=32), st.integers(-(2**63), 2**63 - 1)
    values = st.one_of(
        st.lists(st.binary(max_size=4), max_size=4),
        *(st.lists(kind, max_size=5).map(np.array) for kind in kinds),
    )
    retyped = st.dictionaries(st.sampled_from([*features]), values, min_size=1, max_size=1)
    payloads = retyped.map(lambda own: tfexample.serialise(features | own))
    records = (payloads | damaged(tfexample.serialise(features))).map(tfrecord.frame)
    changes = [st.fixed_dictionaries({own: damaged(files[own])}) for own in files]

    @given(st.one_of(*changes), records)
    def check(change, record):
        survive(lay_out(files | change))
        survive(lay_out(files | {name: record}))

    check()


@pytest.mark.parametrize(("format", "name"), TEXTS)
def test_a_huge_file_is_refused_unread(source, format, name):
    folder = source(format)
    with (folder / name).open("ab") as file:
        file.write(b"\n")
        file.truncate(limits.MAX_LARGE_FILE + 1)  # Sparse, so it takes no room.
    with pytest.raises(InputError, match=f"{re.escape(name)}: is past the limit of"):
        open_data(folder)


@pytest.mark.parametrize(("limit", "cause"), [("MAX_OBJECTS", "objects"), ("MAX_POINTS", "points")])
def test_too_many_objects_or_points(source, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=rf"a\.txt.*: is past the limit of 1 {cause}"):
        open_data(source("darknet"))


def test_entities_cannot_multiply_a_file(lay_out):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    text = f'<!DOCTYPE a [<!ENTITY e0 "{"x" * 1000}">{entities}]><annotation>&e9;</annotation>'
    with pytest.raises(InputError, match=r"not valid XML.*amplification"):
        open_data(lay_out(IMAGE | {"a.xml": text}))
