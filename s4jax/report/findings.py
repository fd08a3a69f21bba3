"""All that a run's report shows, as plain data that JSON can hold. Scores are fractions."""

from dataclasses import dataclass, field
from typing import Any

from s4jax.structures.difference import Difference

type Curve = list[tuple[float, float]]


@dataclass(frozen=True)
class Strip:
    """Pictures that belong side by side."""

    title: str
    pictures: list[tuple[str, str]]
    """Each one's JPEG in base64, and its caption."""


@dataclass(frozen=True)
class Validation:
    """How one model did. Only a student has gains and disagreements."""

    images: int
    score: float
    by_class: dict[str, float]
    """Of the classes that have objects, if the metric tells classes apart."""
    threshold: float
    precision: float
    recall: float
    precision_by_recall: Curve
    gain: Difference | None = None
    """Over its own teacher."""
    total_gain: Difference | None = None
    """Over the first teacher."""
    class_gains: dict[str, Difference] = field(default_factory=dict)
    disagreements: list[Strip] = field(default_factory=list)


@dataclass(frozen=True)
class Mining:
    miner: dict[str, Any]
    """Its name and settings, as the mined records state them."""
    images: int
    counted: int
    """How many of the images the counts and pictures are taken from."""
    counts: list[tuple[str, str, int]]
    """State, origin and number of labels."""
    positives: dict[str, int]
    """By class."""
    problems: list[str]
    samples: list[Strip]
    hard_positives: list[Strip]
    hard_negatives: list[Strip]
    safe_zones: list[Strip]


@dataclass(frozen=True)
class ModelProfile:
    """The inference cost of a model, on the device that trained it."""

    backbone: str
    parameter_count: int
    latency_seconds: float
    device: str


@dataclass(frozen=True)
class Round:
    """What is None has not been reached, or had no validation set."""

    number: int
    mining: Mining | None
    student: Validation | None


@dataclass(frozen=True)
class Run:
    """A `selftrain` run, or a single stage of training, which has no rounds."""

    folder: str
    metric: str
    is_finished: bool
    curves: dict[str, dict[str, Curve]]
    """By stage, then by tag, such as `train/loss`."""
    scores: dict[str, float | None]
    """The headline of each model, in order; None without a validation set."""
    best: str | None
    """Which of those is the run's model, if it has one yet."""
    teacher: Validation | None = None
    rounds: list[Round] | None = None
    details: dict[str, float] = field(default_factory=dict)
    """A single stage's validation scores, at the step that was kept."""
    profiles: dict[str, ModelProfile] = field(default_factory=dict)
    """Of the teacher and the student, if their architectures differ."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each student was kept or rejected, by its name in `scores`."""

    @property
    def validated(self) -> dict[str, Validation]:
        """The models that have been, by their folders."""
        students = {f"round-{each.number}/student": each.student for each in self.rounds or ()}
        return {name: each for name, each in ({"teacher": self.teacher} | students).items() if each}
