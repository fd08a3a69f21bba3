"""Labels as a whole COCO file, in the form that labelling tools read and give back unharmed.

They make every annotation a plain object, whatever its `iscrowd`. So only positives are
annotations, and the other labels are notes on their image.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from etils import epath

from s4jax import files
from s4jax.evaluation.results import coco_json
from s4jax.geometry import boxes
from s4jax.geometry.shapes import Bitmap, Polygons, Shape
from s4jax.structures import Detections, Example, Origin, Source, State

_TOLERANCE = 0.75  # Pixels: just enough to make a staircase of pixels one edge.


def write(
    path: epath.Path,
    named: Iterable[tuple[str, Example]],
    classes: Sequence[str],
    category_ids: Sequence[int],
) -> None:
    """Each example comes with the name of its image's file. Images get ids in that order."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (name, example) in enumerate(named, start=1):
        renamed = dataclasses.replace(example, source=Source(name, str(number)))
        image = {"id": number, "file_name": name, "height": example.height, "width": example.width}
        images.append(image | {"source": str(example.source), "left_out": (left_out := [])})
        entries = _entries(renamed, classes, category_ids)
        for state, entry in zip(example.objects.states, entries, strict=True):
            if state == State.POSITIVE:
                annotations.append({"id": len(annotations) + 1, **entry})
            else:
                note = {key: entry[key] for key in ("category_id", "bbox", "score", "attributes")}
                left_out.append({"state": State(state).name.lower(), **note})
    categories = [{"id": id, "name": name} for id, name in zip(category_ids, classes, strict=True)]
    files.write_json(path, {"categories": categories, "images": images, "annotations": annotations})


def _entries(
    example: Example, classes: Sequence[str], category_ids: Sequence[int]
) -> Iterator[dict[str, Any]]:
    objects = example.objects
    shapes = [_as_polygons(shape) for shape in objects.shapes]
    found = Detections.of(objects.boxes, objects.classes, scores=objects.scores, shapes=shapes)
    described = coco_json.describe(example, found, classes, category_ids)
    for entry, box, origin in zip(described, objects.boxes, objects.origins, strict=True):
        # Whoever edits `category_id` or `image_id` must not leave a name that outranks it.
        del entry["category_name"], entry["file_name"]
        entry.setdefault("segmentation", [])
        outlines = [shapely.Polygon(np.reshape(part, (-1, 2))) for part in entry["segmentation"]]
        area = sum(outline.area for outline in outlines) or float(boxes.area(box))
        attributes = {"origin": Origin(origin).name.lower()}
        yield entry | {"area": area, "iscrowd": 0, "attributes": attributes}


def _as_polygons(shape: Shape | None) -> Shape | None:
    """Label Studio cannot read a run-length mask, and CVAT would give it back as a crowd.
    COCO's polygons have no holes."""
    if not isinstance(shape, Bitmap):
        return shape
    rows, edges = np.nonzero(np.diff(shape.pixels, axis=1, prepend=False, append=False))
    runs = shapely.box(edges[::2], rows[::2], edges[1::2], rows[::2] + 1)
    pieces = shapely.get_parts(shapely.union_all(runs).simplify(_TOLERANCE))
    rings = (np.add(piece.exterior.coords[:-1], (shape.x, shape.y)) for piece in pieces)
    parts = tuple(ring.astype(np.float32) for ring in rings)
    return Polygons(parts) if parts else None
