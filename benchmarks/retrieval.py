"""What `s4jax retrieve` finds and removes on voc07-small.

python -m benchmarks.retrieval path/to/voc07-small
"""

import argparse
import collections
import json
import pathlib
import tempfile
import time

import cv2
import numpy as np

from benchmarks.generated import example
from benchmarks.processes import s4jax_cost
from s4jax import config
from s4jax.data import images, records
from s4jax.data.dataset import Dataset, from_examples
from s4jax.data.sources import import_data
from s4jax.mining.descriptors import PART_IMAGES
from s4jax.mining.neighbours import Neighbours
from s4jax.selftrain.retrieve import COPY, REPEAT, retrieve

COPIES = {
    "x0.25, quality 30": (0.25, 30, lambda x: x),
    "x0.5, quality 10": (0.5, 10, lambda x: x),
    "x0.75, quality 90": (0.75, 90, lambda x: x),
    "x1.5, quality 50": (1.5, 50, lambda x: x),
    "grey": (0.5, 75, lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)),
    "mirrored": (0.5, 75, lambda x: x[:, ::-1]),
    "cropped": (0.75, 75, lambda x: x[len(x) // 10 :, : -x.shape[1] // 10]),
}
"""A scale, a JPEG quality and an edit. The crop takes a tenth off the top and off the right."""


def on_voc(voc: pathlib.Path, folder: pathlib.Path) -> dict:
    def split(name: str, out: str, only_with: list[str] | None = None) -> Dataset:
        import_data(voc, folder / out, split=name, unlabelled=True, only_with=only_with)
        return records.read(folder / out)

    query, val, pool = (
        split("labelled", "dogs", ["dog"]),
        split("val", "val"),
        split("pool", "pool"),
    )
    with_dog = {x.source.file for x in split("pool", "truth", ["dog"])}
    flags = (
        "--config=objects_resnet18 --query=dogs --pool=pool --exclude=val --cache=cache --out=out"
    )
    report: dict = {
        "queries": len(query),
        "pool": {"images": len(pool), "with a dog": len(with_dog)},
        "command": s4jax_cost(folder, f"retrieve {flags}"),
        "command, once finished": s4jax_cost(folder, f"retrieve {flags}"),
    }

    def search(among: Dataset, quota: int) -> Dataset:
        options = {"exclude": [val], "per_query": quota, "cache": folder / "cache"}
        out = folder / f"{len(among)}-{quota}"
        return retrieve(config.load("objects_resnet18"), query, among, out, **options).images

    for quota in (1, 3, 7, 14):
        found = [x.source.file in with_dog for x in search(pool, quota)]
        report[f"{quota} a query"] = {"images": len(found), "with a dog": sum(found)}

    planted = (
        example(f"{kind}/{x.source.file}", edit(images.decode(x.image)), scale, quality)
        for kind, (scale, quality, edit) in COPIES.items()
        for x in val
    )
    problems = search(from_examples("planted", [*pool, *planted], ()), 14).problems
    kinds = collections.Counter(x.place.partition("/")[0] for x in problems if x.kind == COPY)
    return report | {
        f"copies removed, of {len(val)} each": {kind: kinds[kind] for kind in COPIES},
        "ranking 1,000,000 vectors for 1,000 queries, CPU s": search_seconds(10**6),
        "true pool images removed": [
            x.place
            for x in problems
            if x.kind in (COPY, REPEAT) and not x.place.startswith((*COPIES,))
        ],
    }


def search_seconds(size: int) -> float:
    rng, seconds = np.random.default_rng(0), 0.0
    neighbours = Neighbours(rng.random((1000, 512), "f4") - 0.5, depth=36)
    for start in range(0, size, PART_IMAGES):
        rows = np.arange(start, min(start + PART_IMAGES, size))
        vectors = rng.random((len(rows), 512), "f4") - 0.5
        before = time.process_time()
        neighbours.add(vectors, rows)
        seconds += time.process_time() - before
    return round(seconds, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("voc", type=pathlib.Path, help="the voc07-small folder")
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(on_voc(parser.parse_args().voc, pathlib.Path(scratch)), indent=2))
