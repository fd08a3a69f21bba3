"""How long the program takes to start, and how often it compiles for images of many sizes.

python -m benchmarks.startup --config=objects_resnet18 --model=RUN/model --data=DATA
"""

import argparse
import json
import os
import pathlib
import tempfile

import numpy as np

from benchmarks.generated import example
from benchmarks.processes import cost, s4jax_cost

_SIZES = 200
_TO_FIRST_STEP = """
import os
from s4jax import process
process.tune()
import jax
from s4jax.cli.main import main
from s4jax.training.progress import Progress
Progress.record = lambda self, step, metrics: jax.block_until_ready(metrics) and os._exit(0)
main()
"""


def measure(config: str, model: pathlib.Path, data: pathlib.Path, folder: pathlib.Path) -> dict:
    programs = folder / "xla"
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(programs)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    table: dict = {"--help": s4jax_cost(folder, "--help")}
    train = "train", f"--config={config}", f"--labelled={data.resolve()}", "--workdir=run"
    for start in ("first", "second"):
        table[f"{start} start, to the end of a step"] = cost(folder, "-c", _TO_FIRST_STEP, *train)

    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    for number, size in enumerate(rng.integers(100, 1000, (_SIZES, 2))):
        picture = example("", np.full((*size, 3), number, np.uint8))
        (folder / f"images/{number}.jpg").write_bytes(picture.image)
    predict = "predict", f"--model={model.resolve()}", "images", "--out=found"
    table[f"predict, {_SIZES} sizes"] = cost(folder, "-m", "s4jax", *predict)
    return table | {"its compilations": len(list(programs.glob("jit_detect-*-cache")))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--config", required=True, help="a preset's name")
    for name in ("--model", "--data"):
        parser.add_argument(name, type=pathlib.Path, required=True)
    with tempfile.TemporaryDirectory() as scratch:
        table = measure(**vars(parser.parse_args()), folder=pathlib.Path(scratch))
    print(json.dumps(table, indent=2))
