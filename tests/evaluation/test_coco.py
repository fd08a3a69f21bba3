import json

import numpy as np
import pytest

from s4jax.evaluation import label_file, metrics, results
from s4jax.evaluation.coco import to_xywh
from s4jax.evaluation.truth import Truth
from s4jax.geometry.shapes import Bitmap
from s4jax.structures import Detections, Objects, Source, State

KEYS = ("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large")


def reference(labels, entries, kind):
    api = pytest.importorskip("pycocotools.coco").COCO()
    api.dataset = {"info": {}, **labels}
    api.createIndex()
    run = pytest.importorskip("pycocotools.cocoeval").COCOeval(api, api.loadRes(entries), kind)
    run.evaluate()
    run.accumulate()
    run.summarize()
    return pytest.approx([None if value < 0 else value for value in run.stats[:6]], abs=1e-6)


def score_one(objects, found, classes=("a",)):
    return metrics.evaluate("coco", [Truth(Source("a.jpg"), 50, 3000, objects)], [found], classes)


@pytest.mark.parametrize("seed", range(4))
def test_random_boxes_score_as_in_pycocotools(random_case, seed):
    truths, detections = random_case(seed)
    annotations = [
        {
            "id": 100 * image + row + 1,
            "image_id": image,
            "category_id": int(truth.objects.classes[row]),
            "bbox": to_xywh(box),
            "area": np.prod(to_xywh(box)[2:]),
            "iscrowd": int(truth.objects.states[row] == State.IGNORE),
        }
        for image, truth in enumerate(truths)
        for row, box in enumerate(truth.objects.boxes)
        if truth.objects.states[row] != State.HARD_NEGATIVE
    ]
    entries = [
        {"image_id": image, "category_id": int(label), "bbox": to_xywh(box), "score": score}
        for image, found in enumerate(detections)
        for box, label, score in zip(found.boxes, found.classes, found.scores, strict=True)
    ]
    labels = {
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": label} for label in range(3)],
        "annotations": annotations,
    }
    values = metrics.evaluate("coco", truths, detections, "abc").values
    assert tuple(values) == KEYS
    assert list(values.values()) == reference(labels, entries, "bbox")


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_real_boxes_and_masks_score_as_in_pycocotools(real_data, tmp_path):
    (path,) = (real_data / "formats/coco-masks/annotations").glob("*.json")
    api = pytest.importorskip("pycocotools.coco").COCO(path)
    mask = pytest.importorskip("pycocotools.mask")
    rng = np.random.default_rng(0)
    entries = []
    for annotation in api.anns.values():
        shift = rng.integers(-2, 3, 2)
        runs = mask.encode(np.asfortranarray(np.roll(api.annToMask(annotation), shift, (1, 0))))
        entries.append(
            {
                "image_id": annotation["image_id"],
                "category_id": annotation["category_id"],
                "bbox": (annotation["bbox"] + rng.uniform(0, 3, 4)).tolist(),
                "segmentation": runs | {"counts": runs["counts"].decode()},
                "score": rng.random(),
            }
        )
    (tmp_path / "found.json").write_text(json.dumps(entries))
    truths, classes, ids = label_file.read(path)
    found = results.read(tmp_path / "found.json", truths, classes, ids)
    values = metrics.evaluate("coco", truths, found, classes).values
    assert [values[key] for key in KEYS] == reference(api.dataset, entries, "bbox")
    for entry in entries:
        del entry["bbox"]  # Or pycocotools sizes a mask by its box.
    assert [values[f"mask_{key}"] for key in KEYS] == reference(api.dataset, entries, "segm")
    assert 0.2 < values["mask_ap"] < 0.9


def test_published_scores(real_data):
    truths, classes, ids = label_file.read(real_data / "scores/coco/ground_truth.json")
    found = results.read(real_data / "scores/coco/detections.json", truths, classes, ids)
    values = metrics.evaluate("coco", truths, found, classes).values
    assert [values[key] for key in KEYS[:3]] == pytest.approx(
        [0.503647, 0.696973, 0.571667], abs=1e-6
    )


@pytest.mark.parametrize("count", [2, 150])
def test_perfect_boxes_score_one(count):
    boxes = [[20 * i, 0, 20 * i + 10, 10] for i in range(count)]
    assert score_one(Objects.of(boxes), Detections.of(boxes)).headline == pytest.approx(1)


def test_a_stated_area_decides_the_size():
    box = [[0, 0, 40, 40]]
    values = score_one(Objects.of(box, areas=100), Detections.of(box)).values
    assert (values["ap_small"], values["ap_medium"]) == (pytest.approx(1), None)


def test_an_object_without_a_shape_fills_its_box():
    boxes = [[0, 0, 10, 10], [20, 0, 30, 10]]
    left, right = (Bitmap(np.ones((10, 10), bool), x, 0) for x in (0, 20))
    scores = score_one(
        Objects.of(boxes, shapes=[left, None]), Detections.of(boxes, shapes=[None, right])
    )
    assert scores.values["mask_ap"] == pytest.approx(1)
