"""Students of one teacher, each with its own miner, scored side by side.

Every step is resumable, and a model meets each validation, pool and test image only once.
"""

import dataclasses
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from etils import epath

from s4jax import config as configs
from s4jax.data import pools
from s4jax.data.dataset import Dataset
from s4jax.evaluation import metrics
from s4jax.models.model import Model
from s4jax.selftrain.detection import CachingDetector
from s4jax.selftrain.mine import mine
from s4jax.selftrain.student import continuation, train_student
from s4jax.selftrain.teacher import with_selector
from s4jax.structures import Detections
from s4jax.training.schedule import get_student_length, resolve_length
from s4jax.training.stage import train


@dataclasses.dataclass(frozen=True)
class Study:
    preset: str
    overrides: Mapping[str, Any]
    labelled: Dataset
    pool: pools.Pool
    val: Dataset
    test: Dataset
    folder: epath.Path

    def config(self, changes: Mapping[str, Any] | None = None, method: str = "") -> configs.Config:
        """`method` is a preset that is laid over the study's own."""
        name = f"{method}:{self.preset}" if method else self.preset
        config = configs.load(name, {**self.overrides, **(changes or {})})
        return resolve_length(config, len(self.labelled))

    @functools.cached_property
    def teacher(self) -> Model:
        return train(self.config(), self.labelled, self.folder / "teacher", val=self.val)

    def control(self, name: str = "control", changes: Mapping[str, Any] | None = None) -> Model:
        """The teacher, trained on its own data for as long again as a student is."""
        config, workdir = self.config(changes), self.folder / name / "student"
        pool_size = len(self.pool) if isinstance(self.pool, Dataset) else sys.maxsize
        length = get_student_length(config, pool_size) + config.student.fine_tuning
        # Strong augmentation applies to the second source only, so the labels serve as that too.
        pseudo = self.labelled if config.augment.distortion or config.augment.mixup else None
        longer = continuation(config, length)
        return train(longer, self.labelled, workdir, pseudo=pseudo, val=self.val, init=self.teacher)

    def ceiling(
        self, true_pool: Dataset, name: str = "ceiling", changes: Mapping[str, Any] | None = None
    ) -> Model:
        config, workdir = self.config(changes), self.folder / name
        return train_student(config, self.teacher, self.labelled, true_pool, workdir, self.val)

    def student(
        self, name: str, changes: Mapping[str, Any], teacher: Model | None = None, method: str = ""
    ) -> Model:
        config, workdir = self.config(changes, method), self.folder / name
        teacher = self.ready(teacher or self.teacher, config)
        pseudo = mine(config, teacher, self.pool, workdir / "pseudo", cache=self.folder / "cache")
        return train_student(config, teacher, self.labelled, pseudo, workdir, self.val)

    def ready(self, teacher: Model, config: configs.Config) -> Model:
        """With the selective net that `config` needs, which all such rows share."""
        name = pools.digest((teacher.fingerprint, config.selector))[:16]
        config = dataclasses.replace(config, train=self.config().train)  # One seed for all.
        return with_selector(config, teacher, self.labelled, self.val, self.folder / "nets" / name)

    def detect(self, model: Model, data: Dataset, selects: bool = False) -> list[Detections]:
        detector = CachingDetector(model, cache=self.folder / "cache", selects=selects)
        parts = (part() for part in pools.parts(data, burst=1, budget=None))
        return [found for part in parts for _, found in detector.on(part)(part.read())]

    def table(self, models: Mapping[str, Model], baselines: Sequence[str], score: bool) -> dict:
        """Each model's validation score or, with `score`, its row against the named others."""
        if not score:
            return {name: model.card.headline for name, model in models.items()}
        others = {name: models[name] for name in baselines if name in models}
        return {name: self.score(name, model, others) for name, model in models.items()}

    def score(self, name: str, model: Model, baselines: Mapping[str, Model]) -> dict[str, Any]:
        """On the test images, each model at its validated threshold."""
        metric, classes, found = model.card.metric, model.card.classes, self._detections(model)
        scores = metrics.evaluate(metric, self._truths, found, classes, model.card.threshold)
        row = {"validation": model.card.headline, **scores.to_json()}
        if metric == "voc07":
            row["ap"] = metrics.evaluate("coco", self._truths, found, classes).headline
        for other, baseline in baselines.items():
            if other == name:
                continue
            thresholds = model.card.threshold, baseline.card.threshold
            theirs = self._detections(baseline)
            gain = metrics.compare(metric, self._truths, found, theirs, thresholds)
            row[f"over {other}"] = gain.to_json()
        return row

    @functools.cached_property
    def _truths(self) -> list[metrics.Truth]:
        return metrics.truths(self.test)

    @functools.cached_property
    def _detections(self) -> Callable[[Model], list[Detections]]:
        return functools.cache(lambda model: self.detect(model, self.test))
