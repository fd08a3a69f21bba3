import numpy as np
import pytest

from s4jax.data.sources import open_data
from s4jax.errors import InputError
from s4jax.structures import State


@pytest.mark.parametrize("flag", ["is_crowd", "is_difficult"])
def test_we_read_what_tfds_writes(tmp_path, flag):
    pytest.importorskip("tensorflow")
    tfds = pytest.importorskip("tensorflow_datasets")
    kinds = tfds.features
    label = kinds.ClassLabel(names=["car", "traffic light"])
    features = kinds.FeaturesDict(
        {
            "image": kinds.Image(encoding_format="jpeg"),
            "image/filename": kinds.Text(),
            "image/id": np.int64,
            "objects": kinds.Sequence(
                {"bbox": kinds.BBoxFeature(), "label": label, flag: np.bool_}
            ),
        }
    )
    objects = [
        {"bbox": kinds.BBox(0.5, 0.25, 1.0, 0.5), "label": "traffic light", flag: False},
        {"bbox": kinds.BBox(0.0, 0.0, 1.0, 1.0), "label": "car", flag: True},
    ]
    image = np.zeros((40, 60, 3), np.uint8)
    identity = tfds.core.DatasetIdentity("toy", tfds.core.Version("1.0.0"), str(tmp_path), "toy")
    info = tfds.core.DatasetInfo(builder=identity, features=features)
    writer = tfds.core.SequentialWriter(info, max_examples_per_shard=1)
    writer.initialize_splits(["train"])
    rows = [
        {"image": image, "image/filename": f"{id}.jpg", "image/id": id, "objects": own}
        for id, own in [(10, []), (9, objects)]
    ]
    writer.add_examples({"train": rows})
    writer.close_all()

    dataset = open_data(tmp_path)
    full, empty = dataset
    assert dataset.classes == ("car", "traffic light")
    assert (full.source.id, len(empty.objects)) == ("9", 0)
    assert full.objects.classes.tolist() == [1, 0]
    assert full.objects.boxes.tolist() == [[15, 20, 30, 40], [0, 0, 60, 40]]
    assert full.objects.states.tolist() == [State.POSITIVE, State.IGNORE]

    next(tmp_path.glob("*.tfrecord-00001*")).unlink()
    with pytest.raises(InputError, match="1 of the split's 2 TFRecord shards"):
        open_data(tmp_path)
