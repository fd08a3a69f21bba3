"""What every benchmark is given: a config, a trained model and real images."""

import argparse
import dataclasses
import itertools
import json
import platform
from collections.abc import Iterable, Sequence
from importlib import metadata
from typing import Any

import jax
from jax.sharding import Mesh

from benchmarks.arguments import parse_with_config
from benchmarks.race import Runner
from s4jax import config as configs
from s4jax import runtime
from s4jax.data.batches import Batches
from s4jax.data.dataset import Dataset
from s4jax.data.sources import open_data, with_classes
from s4jax.models import model as models
from s4jax.models.detector import Detector
from s4jax.structures.batch import Batch
from s4jax.training.stage import feed
from s4jax.training.step import initial_state, make_step
from s4jax.training.supervised import Supervised


@dataclasses.dataclass(frozen=True)
class Workload:
    config: configs.Config
    model: models.Model
    """Trained, since the numbers of foreground RoIs and of detections decide the work."""
    data: Dataset

    @property
    def detector(self) -> Detector:
        dtype = runtime.compute_dtype(self.config.precision)
        return Detector(self.model.card.config, len(self.model.card.classes), dtype)

    def source(self, count: int, size: int) -> tuple[Batches, list[int]]:
        """Training batches, and at most `count` steps at which they have the commonest shape."""
        train = dataclasses.replace(self.config.train, batch_size=size, pseudo_share=1)
        # An accelerator's data seldom fits in memory. As mined images, none are kept decoded.
        sources = [self.data] * (1 if runtime.on_cpu() else 2)
        source = Batches(sources, dataclasses.replace(self.config, train=train))
        shapes = [source(step, slots=[0]).view.images.shape for step in range(2 * count)]
        commonest = max(shapes, key=shapes.count)
        return source, [step for step, shape in enumerate(shapes) if shape == commonest][:count]

    def batches(self, count: int, size: int) -> list[Batch]:
        return list(map(*self.source(count, size)))


def mesh_for(images: int) -> Mesh:
    """One accelerator, or the CPU as the program uses it."""
    return runtime.training_mesh(images) if runtime.on_cpu() else runtime.mesh(jax.devices()[:1])


class Trainer:
    """Our train step, compiled for batches like the one given."""

    def __init__(self, work: Workload, like: Batch) -> None:
        self._mesh, config = mesh_for(len(like.is_labelled)), work.config
        self._state = runtime.replicate(
            initial_state(work.model.weights, work.detector, config.train), self._mesh
        )
        step = make_step(work.detector, Supervised(config.loss), config.train, self._mesh)
        self.step = step.lower(self._state, runtime.split(like, self._mesh)).compile()

    def on(self, batches: Sequence[Batch]) -> Runner:
        ready = runtime.split(batches, self._mesh)
        return Runner(lambda: self._train(ready), sum(len(x.is_labelled) for x in batches))

    def from_records(self, source: Batches, steps: list[int], size: int) -> Runner:
        """One stream lasts for all turns. An accelerator first uses up what was made meanwhile."""
        stream = feed(source, itertools.cycle(steps), size, self._mesh)
        lead_in, length = (0, len(steps)) if runtime.on_cpu() else (40, 120)

        def run(count: int) -> None:
            self._train(itertools.islice(stream, count))

        return Runner(lambda: run(length), size * length, lambda: run(lead_in))

    def _train(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self._state, _ = self.step(self._state, batch)
        jax.block_until_ready(self._state)


def parse(parser: argparse.ArgumentParser) -> tuple[Workload, argparse.Namespace]:
    parser.add_argument("--model", type=models.load, required=True)
    parser.add_argument("--data", type=open_data, required=True)
    given, config = parse_with_config(parser)
    # So small a rate that the weights, and so the work, stay the same for both sides.
    train = dataclasses.replace(config.train, learning_rate=1e-9)
    config = dataclasses.replace(config, model=given.model.card.config, train=train)
    card = dataclasses.replace(given.model.card, selector=None)
    model = models.Model(card, given.model.detector_weights)
    return Workload(config, model, with_classes(given.data, card.classes)), given


def report(result: dict[str, Any]) -> None:
    machine = {"device": jax.devices()[0].device_kind, "python": platform.python_version()}
    machine |= {name: metadata.version(name) for name in ("jax", "torch", "torchvision")}
    print(json.dumps({"machine": machine} | result, indent=2))
