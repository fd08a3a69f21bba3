import json
import re

import numpy as np
import pytest

from s4jax.data import images
from s4jax.data.sources import open_data
from s4jax.evaluation import label_file, metrics
from s4jax.structures import Detections


def test_an_annotation_with_id_zero_is_matched_and_an_empty_box_is_dropped(tmp_path, caplog):
    """pycocotools takes that id for "unmatched", and the box for a miss."""
    annotations = [
        {"id": id, "image_id": 0, "category_id": 0, "bbox": [20 * id, 0, 10, 10]} for id in (0, 1)
    ]
    annotations.append(annotations[0] | {"id": 2, "bbox": [5, 5, 0, 9]})
    content = {
        "images": [{"id": 0, "file_name": "a.jpg", "height": 40, "width": 60}],
        "categories": [{"id": 0, "name": "dog"}],
        "annotations": annotations,
    }
    (tmp_path / "labels.json").write_text(json.dumps(content))
    truths, classes, _ = label_file.read(tmp_path / "labels.json")
    found = Detections.of([[0, 0, 10, 10], [20, 0, 30, 10]])
    assert metrics.evaluate("coco", truths, [found], classes).headline == pytest.approx(1)
    assert re.search(r"box has no area: dropped\n.*annotations\[2\]", caplog.text)


@pytest.mark.parametrize(("box", "area"), [([30, 4, -20, 10], -200), ([30, 14, -20, -10], 200)])
def test_a_box_with_a_negative_size_is_scored_as_in_imported_data(tmp_path, caplog, box, area):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": 40, "width": 60}],
        "categories": [{"id": 1, "name": "dog"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": box, "area": area}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(content))
    (tmp_path / "a.jpg").write_bytes(images.encode(np.zeros((40, 60, 3), np.uint8)))
    bare_truths, classes, _ = label_file.read(tmp_path / "labels.json")
    assert "box has swapped corners: reordered" in caplog.text
    detections = [Detections.of([[10, 4, 30, 14]])]
    for truths in (bare_truths, metrics.truths(open_data(tmp_path))):
        assert metrics.evaluate("coco", truths, detections, classes).headline == pytest.approx(1)
