import numpy as np
import pytest

from s4jax.data import tfexample, tfrecord
from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State


@pytest.fixture
def features(picture):
    corners = {"xmin": [0.25, 0.0], "ymin": [0.5, 0.0], "xmax": [0.5, 1.0], "ymax": [1.0, 1.0]}
    return {f"image/object/bbox/{name}": values for name, values in corners.items()} | {
        "image/encoded": [picture()],
        "image/object/class/text": [b"dog", b"car"],
        "image/object/class/label": [18, 3],
    }


def record(features):
    typed = {k: v if isinstance(v[0], bytes) else np.array(v) for k, v in features.items() if v}
    return tfrecord.frame(tfexample.serialise(typed))


def test_we_read_what_tensorflow_writes(features, picture, tmp_path):
    tf = pytest.importorskip("tensorflow")
    mask = np.zeros((40, 60), np.uint8)
    mask[20:, 15:30] = 1
    features["image/object/mask"] = [picture(mask, format="PNG")] * 2
    features["image/object/difficult"] = [0, 1]
    example = tf.train.Example()
    for key, values in features.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(example.features.feature[key], kind).value.extend(values)
    with tf.io.TFRecordWriter(str(tmp_path / "train.record")) as writer:
        writer.write(example.SerializeToString())

    dataset = open_data(tmp_path / "train.record")
    objects = dataset.read(0).objects
    assert (dataset.classes, dataset.category_ids) == (("car", "dog"), (3, 18))
    assert objects.classes.tolist() == [1, 0]
    assert objects.boxes.tolist() == [[15, 20, 30, 40], [0, 0, 60, 40]]
    assert objects.states.tolist() == [State.POSITIVE, State.IGNORE]
    bitmap = objects.shapes[0]
    assert (bitmap.x, bitmap.y, bitmap.pixels.shape) == (15, 20, (20, 15))


def test_shards_group_into_splits(features, lay_out, tmp_path):
    names = ["train.record-00000-of-00002", "train.record-00001-of-00002", "val.tfrecord"]
    source = lay_out(dict.fromkeys(names, record(features)) | {"label_map.pbtxt": ""})
    assert import_data(source, tmp_path / "out", split="train").images == 2
    with pytest.raises(InputError, match="train, val"):
        open_data(source)


@pytest.mark.parametrize(("absent", "classes"), [("text", ("3", "18")), ("label", ("car", "dog"))])
def test_names_or_numbers_suffice(features, lay_out, absent, classes):
    source = lay_out({"a.record": record(features | {f"image/object/class/{absent}": []})})
    assert open_data(source).classes == classes


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image/encoded": []}, "has no 'image/encoded'"),
        ({"image/object/bbox/ymax": [1.0]}, "'image/object/bbox/ymax' has 1 values for 2 objects"),
    ],
)
def test_broken_records(features, lay_out, change, cause):
    with pytest.raises(InputError, match=f"record at byte 0: {cause}"):
        open_data(lay_out({"a.record": record(features | change)}))


def test_real_records(real_data):
    dataset = open_data(real_data / "formats/tfrecord")
    assert (len(dataset), dataset.classes, dataset.problems) == (8, ("raccoon",), ())
    assert dataset.read(0).source.file == "raccoon-129.jpg"
