"""Images a second in training, inference and mining, beside torchvision's, on one device.

    python -m benchmarks.speed --config=text_resnet18 --model=RUN/model --data=DATA [--rows NAME...]

Both sides get the same weights and the same pixels. docs/performance.md has the method.
"""

import argparse
import dataclasses
import pathlib
import tempfile
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks import workload
from benchmarks.race import OURS, Runner, best, matmul_rate, race
from benchmarks.rival import Rival, flops
from s4jax import runtime
from s4jax.data.sources import open_data
from s4jax.inference.predictor import compile_detector, fit_to_canvas
from s4jax.models.variables import as_variables
from s4jax.selftrain.mine import mine


@dataclasses.dataclass(frozen=True)
class Contest:
    work: workload.Workload
    rivals: list[Rival]
    sizes: list[int]
    """The batch sizes to try. Each side is judged by its best."""
    turns: int
    steps: int
    """Different batches in a turn of training."""

    def train(self) -> dict[str, Any]:
        """Ours reads and augments its images as it goes. torchvision's are ready for it."""
        runners, work = {}, self.work
        for size in self.sizes:
            source, steps = work.source(self.steps, size)
            batches = list(map(source, steps))
            trainer = workload.Trainer(work, batches[0])
            runners[f"{OURS}, batch {size}"] = trainer.from_records(source, steps, size)
            runners[f"ready batches for {OURS}, batch {size}"] = trainer.on(batches)
            runners |= {f"{rival}, batch {size}": rival.trainer(batches) for rival in self.rivals}
        found = race(runners, self.turns)
        waiting = 1 - best(found, OURS) / best(found, "ready")
        floor = self._floor(lambda rival: rival.trainer(batches[:1]))
        return found | {"share of a step lost to inputs": round(waiting, 3)} | floor

    def inference(self) -> dict[str, Any]:
        canvases, filled = self._images(2 * max(self.sizes))
        runners = {}
        for size in self.sizes:
            runners[f"{OURS}, batch {size}"] = self._predictor(canvases, filled, size)
            for rival in self.rivals:
                runners[f"{rival}, batch {size}"] = rival.predictor(canvases, filled, size)
        floor = self._floor(lambda rival: rival.predictor(canvases, filled, 1))
        return {"canvas": canvases.shape[1:3]} | race(runners, self.turns) | floor

    def latency(self) -> dict[str, Any]:
        """One image at a time, each waited for."""
        canvases, filled = self._images(8)
        runners = {str(rival): rival.predictor(canvases, filled, 1) for rival in self.rivals}
        runners[OURS] = self._predictor(canvases, filled, 1, waits=True)
        return race(runners, self.turns)

    def mine(self) -> dict[str, Any]:
        """From a folder of images to records, by score threshold."""
        work, count = self.work, 16 if runtime.on_cpu() else 1024
        mining = dataclasses.replace(work.config.mining, miner="threshold")
        config = dataclasses.replace(work.config, mining=mining, needs_accelerator=False)
        with tempfile.TemporaryDirectory() as pool:
            files = [f"{pool}/{number:04d}.jpg" for number in range(count)]
            rows = np.resize(np.arange(len(work.data)), count)
            # In order of shape, which spares torchvision's batches their padding.
            alike = sorted(work.data.subset(rows), key=lambda each: each.width / each.height)
            for file, example in zip(files, alike, strict=True):
                pathlib.Path(file).write_bytes(example.image)

            def run() -> None:
                with tempfile.TemporaryDirectory() as out:
                    images = open_data(pool, unlabelled=True)
                    mine(config, work.model, images, f"{out}/records", cache=f"{out}/cache")

            runners = {OURS: Runner(run, count)}
            for size in self.sizes:
                runners |= {f"{x}, batch {size}": x.miner(files, size) for x in self.rivals}
            return race(runners, self.turns)

    def _floor(self, runner: Callable[[Rival], Runner]) -> dict[str, float]:
        """The rate at which torchvision's arithmetic would run, were it all one large product."""
        needed = flops(runner(Rival(self.work, "NHWC", is_compiled=False)))
        rate = matmul_rate(self.work.detector.dtype)
        return {
            "GFLOP an image": round(needed / 1e9, 1),
            "matmul GFLOP/s": round(rate / 1e9),
            "floor": round(rate / needed, 2),
        }

    def _images(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Images that share the first one's canvas, and the sizes that they fill."""
        data, model = self.work.data, self.work.config.model
        rows = np.resize(np.arange(len(data)), 4 * count)
        fitted = [fit_to_canvas(example.image, model) for example in data.subset(rows)]
        alike = [each for each in fitted if each.canvas.shape == fitted[0].canvas.shape]
        alike = [alike[i % len(alike)] for i in range(count)]
        return np.stack([x.canvas for x in alike]), np.float32([x.size for x in alike])

    def _predictor(
        self, canvases: np.ndarray, filled: np.ndarray, size: int, waits: bool = False
    ) -> Runner:
        mesh = workload.mesh_for(size)
        detect = compile_detector(self.work.detector, mesh)
        state = runtime.replicate((as_variables(self.work.model.weights), np.float32(0)), mesh)
        starts = range(0, len(filled) - size + 1, size)
        batches = [(canvases[i : i + size], filled[i : i + size]) for i in starts]
        batches = runtime.split(batches, mesh)
        after = jax.block_until_ready if waits else lambda found: found
        return Runner(
            lambda: jax.block_until_ready([after(detect(state, batch)) for batch in batches]),
            size * len(batches),
        )


ROWS = ("train", "inference", "latency", "mine")


def measure(work: workload.Workload, given: argparse.Namespace) -> dict[str, Any]:
    sizes = given.batch_sizes or ([1, 2] if runtime.on_cpu() else [8, 16])
    contest = Contest(work, Rival.all_for(work, given.compiled), sizes, given.turns, given.steps)
    return {row: getattr(contest, row)() for row in given.rows}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--batch-sizes", nargs="+", type=int)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--compiled", action="store_true", help="give torchvision torch.compile")
    work, given = workload.parse(parser)
    workload.report(measure(work, given))
