"""The objective that a config names."""

from collections.abc import Sequence

from s4jax.config import Config
from s4jax.data.dataset import Dataset
from s4jax.data.second_view import SecondView
from s4jax.models.model import Model
from s4jax.training.class_thresholds import match_class_counts
from s4jax.training.consistency import MirrorConsistency, SelfSupervised
from s4jax.training.inputs import check_objective
from s4jax.training.objective import Objective
from s4jax.training.online import OnlineTeacher
from s4jax.training.supervised import Supervised


def create_objective(config: Config, init: Model | None, sources: Sequence[Dataset]) -> Objective:
    """Creates the objective of a stage.

    Args:
        config: Specifies the objective that applies if there are pseudo-labels.
        init: The model that the stage starts from, which is the online teacher's initial state.
        sources: The labelled data, optionally followed by the pseudo-labelled data.
    """
    if len(sources) == 1:
        return Supervised(config.loss)
    starts_trained = (
        init is not None
        and init.card.classes == sources[0].classes
        and init.card.config.masks >= config.model.masks
    )
    check_objective(config, starts_trained)
    supervised = Supervised(config.loss, config.augment.mixup)
    match config.train.objective:
        case "s4od":
            return SelfSupervised(supervised, config.consistency)
        case "csd" | "csd_selective" as name:
            return MirrorConsistency(supervised, config.consistency, name == "csd_selective")
        case "online":
            assert init is not None
            weak_view = SecondView(flip=config.augment.flip, is_weak=True)
            thresholds = _select_thresholds(config, init, sources)
            return OnlineTeacher(supervised, thresholds, config.online, weak_view)
    return supervised


def _select_thresholds(
    config: Config, teacher: Model, sources: Sequence[Dataset]
) -> tuple[float, ...]:
    if config.online.positive_score is not None:
        return (config.online.positive_score,) * len(teacher.card.classes)
    if config.online.thresholds == "class_count":
        labelled, pool = sources
        return match_class_counts(teacher, labelled, pool, config.precision)
    return teacher.card.thresholds
