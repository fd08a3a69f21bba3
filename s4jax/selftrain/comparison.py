"""Each student against its teacher on the validation set, for promotion and for the report."""

import dataclasses
import functools

import numpy as np
from etils import epath

from s4jax.config import Config
from s4jax.data import images
from s4jax.data.dataset import Dataset
from s4jax.data.sources import with_classes
from s4jax.evaluation import matches, metrics
from s4jax.evaluation.matches import Outcome
from s4jax.geometry import boxes
from s4jax.models.model import Card, Model
from s4jax.report import pictures
from s4jax.report.findings import Strip, Validation
from s4jax.selftrain import stored
from s4jax.structures import Detections, Objects, Origin, State
from s4jax.structures.difference import Difference
from s4jax.training.validation import calibrate, detect_once

_DETECTIONS = "validation.tfrecord"
_SHOWN, _SIDE = 4, 400
_DRAWN_AS = {
    Outcome.HIT: State.POSITIVE,
    Outcome.FALSE_ALARM: State.HARD_NEGATIVE,
    Outcome.IGNORED: State.IGNORE,
}


@dataclasses.dataclass(frozen=True)
class _Trial:
    """One model's detections. Two models may number their classes differently."""

    card: Card
    truths: list[metrics.Truth]
    detections: list[Detections]

    @functools.cached_property
    def record(self) -> matches.Matches:
        return metrics.match(self.card.metric, self.truths, self.detections)

    @functools.cached_property
    def _samples(self) -> np.ma.MaskedArray:
        return metrics.resample(self.card.metric, self.record, self.card.threshold)

    @property
    def headline(self) -> np.ma.MaskedArray:
        return self._samples[:, 0]

    @functools.cached_property
    def by_class(self) -> dict[str, np.ma.MaskedArray]:
        named = zip(self.card.classes, self._samples.T[1:], strict=False)
        return {name: samples for name, samples in named if samples.count()}

    def trusted(self, row: int) -> Detections:
        found = self.detections[row]
        return matches.ranked(found[found.scores >= np.float32(self.card.threshold)])


class Comparison:
    """Detects the validation set once for each model, and keeps the findings in its folder.
    Every host calls its methods."""

    def __init__(self, val: Dataset, config: Config) -> None:
        self._val, self._config = val, config

    def begin(self, teacher: Model, folder: epath.Path, calibrates: bool) -> Model:
        """With `calibrates`, the teacher comes back with this set's score and thresholds."""
        trial = self._detect(teacher, folder)
        if calibrates:
            teacher, _ = calibrate(teacher, trial.truths, trial.detections, self._config.metric)
        self._first = self._last = dataclasses.replace(trial, card=teacher.card)
        stored.keep(folder, Validation, lambda: _alone(self._first))
        return teacher

    def add(self, student: Model, folder: epath.Path) -> Difference | None:
        """The student's gain over the model before it."""
        teacher, self._last = self._last, self._detect(student, folder)
        return stored.keep(folder, Validation, lambda: self._against(self._last, teacher)).gain

    def _detect(self, model: Model, folder: epath.Path) -> _Trial:
        val, precision = with_classes(self._val, model.card.classes), self._config.precision
        return _Trial(model.card, *detect_once(model, val, precision, folder / _DETECTIONS))

    def _against(self, student: _Trial, teacher: _Trial) -> Validation:
        present = student.record.wanted > 0
        holders = dict(zip(student.card.classes, present.sum(axis=0), strict=False))
        disputes = np.array([_disputed(student, teacher, row) for row in range(len(self._val))])
        rows = np.argsort(-disputes, kind="stable")[: min(_SHOWN, np.count_nonzero(disputes))]
        return dataclasses.replace(
            _alone(student),
            gain=_gain(student.headline, teacher.headline, present.any(axis=1).sum()),
            total_gain=_gain(student.headline, self._first.headline, present.any(axis=1).sum()),
            class_gains={
                name: _gain(samples, teacher.by_class[name], holders[name])
                for name, samples in student.by_class.items()
            },
            disagreements=[self._side_by_side(student, teacher, row) for row in rows.tolist()],
        )

    def _side_by_side(self, student: _Trial, teacher: _Trial, row: int) -> Strip:
        pixels, truth = images.decode(self._val.read(row).image), student.truths[row]
        labels = pictures.thumbnail(pixels, truth.objects, student.card.classes, _SIDE)
        shown = [(labels, f"Labels: {len(truth.wanted)}")]
        for name, trial in {"Teacher": teacher, "Student": student}.items():
            judged = _judged(trial, row)
            right, _, false = np.bincount(judged.states, minlength=len(State))
            jpeg = pictures.thumbnail(pixels, judged, trial.card.classes, _SIDE)
            shown.append((jpeg, f"{name}: {right} right, {false} false"))
        return Strip(str(truth.source), shown)


def _alone(trial: _Trial) -> Validation:
    once, threshold = np.ones((1, len(trial.truths)), int), trial.card.threshold
    precision, recall, _ = matches.precision_recall_f(trial.record, once, threshold)
    return Validation(
        images=len(trial.truths),
        score=float(trial.headline[0]),
        by_class={name: float(samples[0]) for name, samples in trial.by_class.items()},
        threshold=threshold,
        precision=precision.item(),
        recall=recall.item(),
        precision_by_recall=matches.precision_by_recall(trial.record).round(4).tolist(),
    )


def _gain(ours: np.ma.MaskedArray, theirs: np.ma.MaskedArray, holders: np.integer) -> Difference:
    return Difference.between(ours, theirs, int(holders))


def _disputed(one: _Trial, other: _Trial, row: int) -> int:
    """How many of an image's trusted boxes have none of their class on them in the other model."""
    ours, theirs = one.trusted(row), other.trusted(row)
    our_names, their_names = np.array(one.card.classes), np.array(other.card.classes)
    alike = our_names[ours.classes, None] == their_names[theirs.classes]
    agree = alike & (boxes.iou(ours.boxes, theirs.boxes) >= 0.5)
    return int((~agree.any(axis=0)).sum() + (~agree.any(axis=1)).sum())


def _judged(trial: _Trial, row: int) -> Objects:
    found = trial.trusted(row)
    outcomes = metrics.match(trial.card.metric, [trial.truths[row]], [found]).outcomes[:, 0]
    states = [_DRAWN_AS[outcome] for outcome in outcomes]
    return Objects.of(**vars(found), states=states, origins=Origin.DETECTOR)
