"""Stand-ins for data and weights, where only their amount matters."""

import itertools
import json
import pathlib
from collections.abc import Iterator

import cv2
import numpy as np
import safetensors.numpy

from s4jax.structures import Example, Objects, Source

_CLASSES, _OBJECTS, _FALSE_ALARMS = 20, 5, 5


def example(name: str, pixels: np.ndarray, scale: float = 1.0, quality: int = 95) -> Example:
    pixels = cv2.resize(pixels, None, fx=scale, fy=scale)
    bgr = pixels[..., ::-1] if pixels.ndim == 3 else pixels
    encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
    return Example(encoded, *pixels.shape[:2], Source(name), Objects.of())


def blotches(name: str, count: int) -> Iterator[Example]:
    """Unrelated 64x64 images. The same name gives the same ones."""
    rng = np.random.default_rng(list(name.encode()))
    for number in range(count):
        yield example(f"{name}-{number}.jpg", rng.integers(256, size=(8, 8, 3), dtype="u1"), 8)


def save_narrow_backbone(path: pathlib.Path) -> list[str]:
    """Writes a random ResNet-18 of width 4, and gives the flags that choose it."""
    rng, shapes = np.random.default_rng(0), {"conv1": (4, 3, 7, 7)}
    for stage, block, conv in itertools.product(range(4), (0, 1), (1, 2)):
        width, name = 4 << stage, f"layer{stage + 1}.{block}"
        widens = stage > 0 and (block, conv) == (0, 1)
        shapes[f"{name}.conv{conv}"] = width, width // 2 if widens else width, 3, 3
        if widens:
            shapes[f"{name}.downsample.0"] = width, width // 2, 1, 1
    state = {}
    for name, shape in shapes.items():
        state[f"{name}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        for part, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            state[f"{norm}.{part}"] = np.full(shape[0], value, "f4")
    safetensors.numpy.save_file(state, path)
    return [f"--config.train.backbone={path}", "--config.model.depth=18", "--config.model.width=4"]


def save_coco(folder: pathlib.Path, count: int) -> None:
    """Writes `coco/`, a data set of `blotches`, and `results.json`, which finds its objects."""
    rng, images = np.random.default_rng(0), folder / "coco/images"
    images.mkdir(parents=True)
    labels: dict[str, list] = {"images": [], "annotations": []}
    results = []
    for number, each in enumerate(blotches("pool", count)):
        (images / each.source.file).write_bytes(each.image)
        size = {"height": each.height, "width": each.width}
        labels["images"].append({"id": number, "file_name": each.source.file, **size})
        for row, box in enumerate(rng.uniform(8, 32, (_OBJECTS + _FALSE_ALARMS, 4)).round(2)):
            where = {"image_id": number, "category_id": int(rng.integers(_CLASSES))}
            near = (box + rng.normal(0, 1, 4)).round(2).tolist()
            results.append(where | {"bbox": near, "score": rng.random()})
            if row < _OBJECTS:
                own = {"id": 1 + number * _OBJECTS + row, "area": box[2] * box[3], "iscrowd": 0}
                labels["annotations"].append(where | own | {"bbox": box.tolist()})
    labels["categories"] = [{"id": i, "name": f"class {i}"} for i in range(_CLASSES)]
    (folder / "coco/labels.json").write_text(json.dumps(labels))
    (folder / "results.json").write_text(json.dumps(results))
