"""How the time and memory of the host's commands grow with the number of images.

    python -m benchmarks.scaling [--images 10000 100000] [--commands NAME...]

The images are tiny and the backbone is narrow, so that the cost of everything else shows.
"""

import argparse
import json
import pathlib
import tempfile
from concurrent.futures import ProcessPoolExecutor

from benchmarks import generated
from benchmarks.processes import cost, s4jax_cost
from s4jax.data import records

_COMMANDS = {
    "import": "import coco --out=data",
    "inspect": "inspect data",
    "evaluate records": "evaluate --results=results.json --data=data",
    "evaluate": "evaluate --results=results.json --data=coco/labels.json",
    "retrieve": "retrieve --query=query --pool=data --out=found --cache=cache {backbone}",
}
_PEER = """
from faster_coco_eval import COCO, COCOeval_faster
labels = COCO("coco/labels.json")
COCOeval_faster(labels, labels.loadRes("results.json"), "bbox").run()
"""


def measure(count: int, commands: list[str], folder: pathlib.Path) -> dict[str, dict[str, float]]:
    with ProcessPoolExecutor(1) as aside:  # Its memory must not count as the commands'.
        aside.submit(generated.save_coco, folder, count).result()
    records.write(folder / "query", generated.blotches("query", 50), (), ())
    backbone = " ".join(generated.save_narrow_backbone(folder / "narrow.safetensors"))
    names = dict.fromkeys(["import", *commands])  # The others read what it writes.
    costs = {name: s4jax_cost(folder, _COMMANDS[name].format(backbone=backbone)) for name in names}
    if "evaluate" in commands:
        costs["faster-coco-eval"] = cost(folder, "-c", _PEER)
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--commands", nargs="+", choices=_COMMANDS, default=list(_COMMANDS))
    given, table = parser.parse_args(), {}
    for images in given.images:
        with tempfile.TemporaryDirectory() as scratch:
            table[images] = measure(images, given.commands, pathlib.Path(scratch))
    print(json.dumps(table, indent=2))
