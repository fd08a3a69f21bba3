"""One training stage, from data sets to a saved model."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Generator, Iterable

import jax
import numpy as np
from etils import epath
from jax.sharding import Mesh

from s4jax import files, hosts, runtime
from s4jax.config import Config, TrainConfig
from s4jax.config.loading import flatten
from s4jax.data import workers
from s4jax.data.batches import Batches
from s4jax.data.dataset import Dataset
from s4jax.data.pools import Pool
from s4jax.data.sources import with_classes
from s4jax.errors import Preempted
from s4jax.lease import Lease
from s4jax.models import initial
from s4jax.models import model as models
from s4jax.models.detector import Detector
from s4jax.models.model import Card, Model, Weights
from s4jax.structures.batch import Batch
from s4jax.training import inputs, leak_check
from s4jax.training.checkpoints import Checkpoints
from s4jax.training.duration import log_training_duration
from s4jax.training.limits import raise_limits
from s4jax.training.methods import create_objective
from s4jax.training.objective import Objective
from s4jax.training.preemption import Preemption
from s4jax.training.progress import Progress
from s4jax.training.schedule import resolve_length
from s4jax.training.step import TrainState, initial_state, make_step
from s4jax.training.validation import validate
from s4jax.training.workdir import claimed

DONE = "done"
"""An empty file, in the workdir of a stage that needs no more work."""

_SETTINGS = ("model.", "loss.", "augment.", "train.", "metric", "precision")
"""The parts of a config that decide a stage's result."""
_FOR_POOL = (
    "consistency.",
    "online.",
    "train.objective",
    "train.pseudo_share",
    "augment.distortion",
    "augment.mixup",
)
"""Those that do so only where there are pseudo-labels."""

_log = logging.getLogger(__name__)


def train(
    config: Config,
    labelled: Dataset,
    workdir: epath.PathLike,
    *,
    pseudo: Dataset | None = None,
    val: Dataset | None = None,
    init: Model | None = None,
) -> Model:
    """Trains a detector of `labelled`'s classes, or resumes doing so, and gives `workdir/model`.

    That is the model with the best score on `val`, or without `val` the last one.

    Args:
        pseudo: Mined labels, drawn for `config.train.pseudo_share` of the images.
        init: A model to start from, in place of `config.train.backbone`. Its architecture
            replaces the config's.
    """
    workdir = epath.Path(workdir)
    inputs.check_devices(config)
    if init is not None and sorted(init.card.classes) == sorted(labelled.classes):
        labelled = with_classes(labelled, init.card.classes)
    sources = [inputs.without(data, val) for data in (labelled, pseudo) if data is not None]
    started_job = leak_check.read_started_job(workdir)
    pool = None if pseudo is None else sources[1]
    leaks = leak_check.check_leaks(config, sources[0], pool, val, started_job)
    sources = [leaks.filter_labelled(sources[0]), *map(leaks.filter_pool, sources[1:])]
    sources = [with_classes(source, labelled.classes) for source in sources]
    val = None if val is None else with_classes(val, labelled.classes)
    for dataset in sources[:1] if val is None else [sources[0], val]:
        inputs.require_objects(dataset)
    if pseudo is not None and not inputs.can_teach(sources[1], config):
        inputs.require_objects(sources[1])
    config = inputs.fit_to_data(initial.inherit_architecture(init, config), sources)
    if not leak_check.is_version_1(started_job):
        config = raise_limits(config, sources[0])
    config = resolve_length(config, sum(map(len, sources)))

    card = Card(config.model, labelled.classes, labelled.category_ids, config.metric)
    detector = Detector(config.model, len(card.classes), runtime.compute_dtype(config.precision))
    weights = None if init is None else initial.from_model(init, detector, card.classes)
    job = describe_job(config, labelled=labelled, pseudo=pseudo, val=val, init=init)
    settings = {
        name: value
        for name, value in flatten(job["config"]).items()
        if (pseudo is not None if name.startswith(_FOR_POOL) else name.startswith(_SETTINGS))
    }
    with claimed(workdir, job | {"config": settings, leak_check.JOB_KEY: leaks.to_json()}) as lease:
        keeper = _Keeper(workdir / "model", card, config, val, lease)
        if not hosts.once((workdir / DONE).exists):
            log_training_duration(config, len(card.classes), len(val or ()), pseudo is not None)
            objective = create_objective(config, init, sources)
            batches = Batches(sources, config, objective.second_view)
            _run(config, detector, objective, weights, batches, keeper, workdir)
            hosts.once(lambda: files.publish(workdir / DONE, b""))
        return models.load(workdir / "model")


def describe_job(config: Config, **given: Pool | Model | None) -> dict:
    """All that decides a job's result."""
    settings = dataclasses.asdict(config)
    del (
        settings["needs_accelerator"],
        settings["train"]["checkpoint_every"],
        settings["train"]["remat"],
    )
    del settings["mining"]["clips_at_once"]
    return {"config": settings} | {
        name: None if each is None else each.fingerprint for name, each in given.items()
    }


def _starting_state(
    train: TrainConfig, detector: Detector, given: Weights | None, checkpoints: Checkpoints
) -> TrainState:
    """A stage that resumes downloads nothing, since its new machine may not reach the hub."""
    blank = {
        path: np.empty(x.shape, x.dtype) for path, x in initial.weight_shapes(detector).items()
    }
    if restored := checkpoints.restore(initial_state(blank, detector, train)):
        return restored
    if given is None:
        given = (
            initial.load_backbone_weights(train.backbone, detector.config) if train.backbone else {}
        )
    return initial_state(initial.complete(given, detector, train.seed), detector, train)


class _Keeper:
    """Keeps a stage's best model in a folder."""

    def __init__(
        self, folder: epath.Path, card: Card, config: Config, val: Dataset | None, lease: Lease
    ) -> None:
        self._folder, self._card, self._config, self._val = folder, card, config, val
        self.lease = lease
        total, times = config.train.total_steps, config.train.validations
        self.steps = {math.ceil(total * (i + 1) / times) for i in range(times)}

    def offer(self, step: int, state: TrainState, progress: Progress) -> None:
        model = Model(dataclasses.replace(self._card, step=step), jax.device_get(state.weights))
        if self._val is not None:
            model, scores = validate(model, self._val, self._config.metric, self._config.precision)
            progress.write("val", step, scores.values)
            progress.save("val", step)
            _log.info("Step %d, validation:\n%s", step, scores)
        hosts.once(lambda: self._keep(model))

    def _keep(self, model: Model) -> None:
        self.lease.confirm()
        best = models.read_card(self._folder).headline if models.exists(self._folder) else None
        if (model.card.headline or 0) >= (best or 0):
            model.save(self._folder)


def _run(
    config: Config,
    detector: Detector,
    objective: Objective,
    weights: Weights | None,
    batches: Batches,
    keeper: _Keeper,
    workdir: epath.Path,
) -> None:
    train, total = config.train, config.train.total_steps
    mesh = runtime.training_mesh(train.batch_size // train.accumulation)
    checkpoints = Checkpoints(workdir / "checkpoints")
    state = _starting_state(train, detector, weights, checkpoints)
    start = int(state.step)
    hosts.require_same({"the checkpoint's step": start})
    state, update = runtime.replicate(state, mesh), make_step(detector, objective, train, mesh)

    def images_in(step: int) -> str:
        return "; ".join(map(str, batches.sources_in(step - 1)))

    with (
        Preemption(mesh) as preemption,
        contextlib.closing(checkpoints),
        contextlib.closing(Progress(workdir, train, start, images_in)) as progress,
        contextlib.closing(feed(batches, range(start, total), train.batch_size, mesh)) as stream,
    ):
        if (step := start) in keeper.steps:  # The last attempt may have ended before doing so.
            keeper.offer(step, state, progress)
        for step, batch in enumerate(stream, start + 1):
            state, metrics = update(state, batch)
            progress.record(step, metrics)
            stop = preemption.is_agreed()
            if step in keeper.steps or step % train.checkpoint_every == 0 or stop:
                progress.flush()
                keeper.lease.confirm()
                progress.save("train", step)
                checkpoints.save(step, state)
            if stop:
                break
            if step in keeper.steps:
                keeper.offer(step, state, progress)
    # No host may leave before the leader has saved. A signal that came too late still counts.
    if any(hosts.gather(b"stop" * preemption.is_asked)):
        raise Preempted(f"Stopped at step {step} of {total}.")


def feed(
    batches: Batches, steps: Iterable[int], batch_size: int, mesh: Mesh
) -> Generator[Batch, None, None]:
    """This host's part of each step's batch, on its devices."""
    slots = runtime.own_slots(batch_size)
    count = 0 if runtime.on_cpu() else workers.count_for(len(slots))
    yield from workers.stream(batches, steps, slots, lambda own: runtime.split(own, mesh), count)
