"""The main job: a teacher, then rounds of mining and training a student."""

import dataclasses
import logging

from etils import epath

from s4jax import hosts
from s4jax.config import Config
from s4jax.data import pools
from s4jax.data.dataset import Dataset
from s4jax.data.pools import Pool
from s4jax.data.summary import outline
from s4jax.errors import InputError, Preempted
from s4jax.models import initial
from s4jax.models.model import Model
from s4jax.selftrain import exhibits, latency, report
from s4jax.selftrain.comparison import Comparison
from s4jax.selftrain.mine import mine
from s4jax.selftrain.preparation import PreparedRun, prepare_run
from s4jax.selftrain.promotion import DISTILLATION_REASON
from s4jax.selftrain.student import configure_distillation, for_round, train_student
from s4jax.selftrain.teacher import with_selector
from s4jax.training import inputs
from s4jax.training.duration import log_self_training_duration
from s4jax.training.stage import train
from s4jax.training.workdir import claimed

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Outcome:
    metric: str
    scores: dict[str, float | None]
    """The validation headline of `teacher` and of each round's student; None without `val`."""
    best: str
    """Which of those is the run's model."""
    reasons: dict[str, str] = dataclasses.field(default_factory=dict)
    """Why each student was kept or rejected."""

    def __str__(self) -> str:
        rows = [
            f"{name:<16} {'not validated' if score is None else f'{self.metric} {score:.2%}'}"
            + ("  <- model" if name == self.best else "")
            for name, score in self.scores.items()
        ]
        return "\n".join([*rows, *(f"{name}: {text}" for name, text in self.reasons.items())])


def selftrain(
    config: Config,
    labelled: Dataset,
    pool: Pool,
    workdir: epath.PathLike,
    *,
    val: Dataset | None = None,
    teacher: Model | None = None,
) -> Outcome:
    """Runs or resumes every stage, and leaves the best model and a report in `workdir`.

    With neither `val` nor `teacher`, a part of `labelled` is held out. `PromotionRule` decides
    whether a student replaces its teacher.
    """
    workdir, config = epath.Path(workdir), initial.resolve_backbone(config)
    if teacher is not None and not initial.get_architecture_differences(teacher, config.model):
        config = initial.inherit_architecture(teacher, config)
    inputs.check_devices(config)
    inputs.require_objects(labelled)
    inputs.check_method(config, is_video=pools.get_images(pool) is None)
    if config.student.start == "imagenet" and config.student.length < 1:
        _log.warning("A student that starts afresh seldom catches up with a length below 1.")
    if teacher is not None:
        _check_teacher(teacher, labelled)
    run = prepare_run(config, labelled, pool, workdir, val, teacher)
    if teacher is not None and _is_distillation(run, teacher):
        _check_distillation(run, teacher)
    with claimed(workdir, run.job) as lease:
        if not (workdir / report.SCORES).exists():
            _log_duration(run, teacher)
        best, outcome = _rounds(run, workdir, teacher)
        if best.card.selector is None and not run.is_version_1:  # So that it can mine in turn.
            directory = workdir / outcome.best / "selector"
            best = with_selector(run.config, best, run.labelled, run.val, directory)
        lease.confirm()
        hosts.once(lambda: best.save(workdir / "model"))
        hosts.once(lambda: report.write_scores(workdir, dataclasses.asdict(outcome)))
        _log.info("The report is %s", hosts.once(lambda: str(report.write_report(workdir))))
    return outcome


def _rounds(run: PreparedRun, workdir: epath.Path, teacher: Model | None) -> tuple[Model, Outcome]:
    config, labelled, pool, val = run.config, run.labelled, run.pool, run.val
    is_given, comparison = teacher is not None, None if val is None else Comparison(val, config)
    if teacher is None:
        _log.info("Training the teacher.")
        teacher = train(config, labelled, workdir / "teacher", val=val)
    if comparison:
        teacher = comparison.begin(teacher, workdir / "teacher", calibrates=is_given)

    scores, best = {"teacher": None if val is None else teacher.card.headline}, "teacher"
    reasons: dict[str, str] = {}
    for number in range(1, config.rounds + 1):
        _log.info("Round %d.", number)
        name, folder = f"round-{number}/student", workdir / f"round-{number}"
        if pools.get_images(pool) is not None:
            teacher = with_selector(config, teacher, labelled, val, folder / "selector")
        pseudo = mine(config, teacher, pool, folder / "pseudo")
        if pseudo is None:
            raise Preempted(f"{folder / 'pseudo'} still lacks some parts.")
        _log.info("Mined %s.", outline(pseudo))
        exhibits.keep(pseudo, pool, config.generation, folder)
        is_distillation = _is_distillation(run, teacher)
        round_config = configure_distillation(config) if is_distillation else config
        if not inputs.can_teach(pseudo, round_config):
            if is_distillation:
                raise InputError(
                    f"The teacher found no positive label in {pool.name}, so it cannot be "
                    "distilled into the configured architecture. Use another pool, or lower "
                    "mining.positive_score or mining.chances, with a new --workdir."
                )
            _log.warning("The pool gave no positive labels, so there is no student.")
            break
        student = train_student(
            for_round(round_config, number), teacher, labelled, pseudo, folder, val
        )
        scores[name] = student.card.headline
        gain = comparison.add(student, workdir / name) if comparison else None
        decision = run.promotion.decide(scores[name], scores[best], gain)
        reasons[name] = decision.reason
        if is_distillation:
            latency.store_profiles({best: teacher, name: student}, labelled, config, workdir)
            reasons[name] = DISTILLATION_REASON
        _log.info("%s", reasons[name])
        if decision.is_promoted or is_distillation:
            teacher, best = student, name
        if not decision.is_promoted:
            break
    return teacher, Outcome(config.metric, scores, best, reasons)


def _is_distillation(run: PreparedRun, teacher: Model) -> bool:
    """A version 1 run resumes with its own rule, which can keep a teacher of any architecture."""
    differences = initial.get_architecture_differences(teacher, run.config.model)
    return bool(differences) and not run.is_version_1


def _check_distillation(run: PreparedRun, teacher: Model) -> None:
    """Rejects a config in which the teacher labels nothing, and logs why the run distils."""
    differences = initial.get_architecture_differences(teacher, run.config.model)
    if run.config.mining.miner == "none" and isinstance(run.pool, Dataset):
        raise InputError(
            f"The teacher's architecture differs from the config's in {differences}, so the "
            "student can learn from it only through mined labels, but mining.miner='none' "
            "produces none. Set mining.miner to another value, such as 'threshold'."
        )
    _log.info(
        "The teacher's architecture differs from the config's in %s, so the student starts from "
        "train.backbone.",
        differences,
    )


def _log_duration(run: PreparedRun, teacher: Model | None) -> None:
    config, architecture = run.config, None if teacher is None else teacher.card.config
    if teacher is not None and _is_distillation(run, teacher):
        config = configure_distillation(config)
    pool_size = len(pools.get_images(run.pool) or ())
    class_count, val_size = len(run.labelled.classes), len(run.val or ())
    log_self_training_duration(
        config, architecture, class_count, val_size, pool_size, run.mined_frame_count
    )


def _check_teacher(teacher: Model, labelled: Dataset) -> None:
    """Refuses, before any mining, a teacher that its student could not learn from."""
    classes = teacher.card.classes
    if sorted(classes) != sorted(labelled.classes):
        raise InputError(
            f"The teacher finds {', '.join(classes)}, but {labelled.name} has "
            f"{', '.join(labelled.classes)}. Adapt it first with `s4jax train --init`."
        )
