"""The S4OD paper's methods, each of which can be laid over any preset: `s4od:objects_small`."""

from ml_collections import ConfigDict

from s4jax.config import defaults

_FINE_TUNING = 0.2  # Of the student's budget.


def method(config: ConfigDict, miner: str, objective: str = "labels") -> ConfigDict:
    """Keeps the config's model, teacher and student's budget, and drops the rest of its recipe."""
    plain = defaults()
    config.update(selector=plain.selector, consistency=plain.consistency)
    config.consistency.flip = config.augment.flip
    config.augment.update(distortion=0.0, mixup=0.0)
    config.mining.update(miner=miner, positive_score=None, ignore_score=None, balance=False)
    config.train.update(objective=objective, pseudo_share=plain.train.pseudo_share)
    budget = config.student.length + config.student.fine_tuning
    fine_tuning = 0.0 if objective.startswith("csd") else _FINE_TUNING * budget
    config.student.update(length=budget - fine_tuning, fine_tuning=fine_tuning, blend=0.0)
    return config


def on_coco(labelled: int, pool: int) -> ConfigDict:
    """R101-FPN for one class. The paper gives no schedule: 12 epochs, and 4 for the pool."""
    config = defaults()
    config.held_out = 0.0
    config.model.backbone = "resnet101"
    config.train.update(images=12 * labelled, schedule="steps")
    config.student.length = 4 * pool / config.train.images / (1 - _FINE_TUNING)
    return method(config, "selective", "s4od")
