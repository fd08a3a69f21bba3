"""The commands that run a model. Each imports its work itself, so that `--help` is instant."""

import json
from typing import Any

from absl.flags import DEFINE_list, DEFINE_multi_string

from s4jax.cli.command import CONFIG, HOSTS, JSON, MODEL, Command, Flag, pair, place_in
from s4jax.errors import InputError


def _data(path: str | None) -> Any:
    from s4jax.data.sources import open_data

    return None if path is None else open_data(path)


def _labelled(given: Any) -> Any:
    from s4jax.data.sources import join

    return join([_data(path) for path in given.labelled])


def _pool(given: Any) -> Any:
    from s4jax.data.pools import open_pool

    return open_pool(given.pool, given.config.mining)


def _outside_detector(given: Any) -> Any:
    from etils import epath

    from s4jax.selftrain.outside import OutsideDetector

    size, scores = pair(given, "frame_size", "x"), pair(given, "score_range", ",")
    categories = _parse_categories(given.categories)
    classes = given.classes or dict.fromkeys((categories or {}).values())
    return OutsideDetector(
        epath.Path(given.detections), tuple(classes), size and size[::-1], scores, categories
    )


def _parse_categories(text: str | None) -> dict[int, str] | None:
    from s4jax.evaluation.results import parse_categories

    return None if text is None else parse_categories(text)


def _model(path: str | None) -> Any:
    from s4jax.models.model import load

    return None if path is None else load(path)


def _demo(given: Any) -> object:
    from s4jax.selftrain.demo import demo

    evaluations = demo(given.config, given.workdir).items()
    return "\n\n".join(f"{name}:\n{scores}" for name, scores in evaluations)


def _train(given: Any) -> object:
    from s4jax.selftrain.teacher import with_selector
    from s4jax.training.stage import train

    labelled, val = _labelled(given), _data(given.val)
    optional = {"pseudo": _data(given.pseudo), "val": val, "init": _model(given.init)}
    model = train(given.config, labelled, given.workdir, **optional)
    card = with_selector(given.config, model, labelled, val, f"{given.workdir}/model").card
    score = "" if card.headline is None else f", {card.metric} {card.headline:.2%} on validation"
    return f"{given.workdir}/model: step {card.step}{score}"


def _mine(given: Any) -> object:
    from s4jax.data.summary import outline
    from s4jax.selftrain.mine import mine
    from s4jax.training.inputs import require_accelerator

    shard = place_in(given, "shard")
    if (given.model is None) == (given.detections is None):
        raise InputError("Give either --model or --detections.")
    for name in ("classes", "categories", "frame_size", "score_range"):
        if given.model is not None and getattr(given, name) is not None:
            raise InputError(f"--{name} applies only to --detections, not to --model.")
    detector = _model(given.model) or _outside_detector(given)
    if given.model and given.config.mining.miner != "none":
        require_accelerator(given.config)  # `mine` checks too, but opening the pool takes long.
    mined = mine(given.config, detector, _pool(given), given.out, shard, given.cache)
    return f"Shard {given.shard} is done; others are not." if mined is None else outline(mined)


def _selftrain(given: Any) -> object:
    from s4jax.selftrain.rounds import selftrain

    labelled, pool = _labelled(given), _pool(given)
    optional = {"val": _data(given.val), "teacher": _model(given.teacher)}
    return selftrain(given.config, labelled, pool, given.workdir, **optional)


def _evaluate(given: Any) -> object:
    from s4jax.selftrain.evaluate import evaluate

    if (given.model is None) == (given.results is None):
        raise InputError("Give either --model or --results.")
    threshold = given.threshold
    if threshold not in (None, "best"):
        try:
            threshold = float(threshold)
        except ValueError as error:
            raise InputError(f"--threshold={threshold} is neither a number nor `best`") from error
    subject, baseline = _model(given.model) or given.results, _model(given.baseline)
    categories = _parse_categories(given.categories)
    result = evaluate(
        subject,
        given.data,
        given.metric,
        baseline=baseline,
        threshold=threshold,
        categories=categories,
    )
    return json.dumps(result.to_json(), indent=2) if given.json else result


_LABELLED = Flag("labelled", "Labelled data. May be repeated.", DEFINE_multi_string, required=True)
_POOL = Flag("pool", "Unlabelled images or videos. Any labels are not used.", required=True)
_VAL = Flag("val", "Labelled data on which to choose the best model and its score threshold.")
_WORKDIR = Flag("workdir", "The run's folder. The same command resumes there.", required=True)
_CATEGORIES = Flag(
    "categories", "The results' class names by id: 3=car,62=chair or 0=car,chair or a COCO file."
)

DEMO = Command(
    "demo",
    "Run the whole loop on generated data.",
    [
        Flag("workdir", "The run's folder; runs/demo by default.", default="runs/demo"),
        Flag("config", CONFIG.help, default="demo"),
    ],
    _demo,
)

TRAIN = Command(
    "train",
    "Train one stage.",
    [
        CONFIG,
        _LABELLED,
        Flag("pseudo", "Mined records to train on as well."),
        _VAL,
        Flag("init", "A model to start from. It gets new output layers if its classes differ."),
        _WORKDIR,
        *HOSTS,
    ],
    _train,
    unread=("student.", "rounds", "held_out", "tracking.", "generation."),
)

MINE = Command(
    "mine",
    "Turn detections on unlabelled images or video into pseudo-label records.",
    [
        CONFIG,
        Flag("model", MODEL.help),
        Flag("detections", "Another detector's results, as COCO JSON, MOT text or YOLO files."),
        Flag(
            "classes", "The classes to keep. For unnamed ids, all classes in id order.", DEFINE_list
        ),
        _CATEGORIES,
        Flag("frame_size", "The size that their boxes refer to, if another: 1920x1080."),
        Flag("score_range", "The scores that stand for 0 and 1, if others: -1,100."),
        _POOL,
        Flag("cache", "Where a model's detections are kept; ~/.cache/s4jax/detections by default."),
        Flag("out", "The records folder to make.", required=True),
        Flag("shard", "I/N: this is worker I of a fleet of N, counted from 0."),
        *HOSTS,
    ],
    _mine,
    settings=("mining.", "tracking.", "generation.", "precision", "needs_accelerator"),
)

SELFTRAIN = Command(
    "selftrain",
    "Train a teacher, mine the pool and train a student.",
    [
        CONFIG,
        _LABELLED,
        _POOL,
        _VAL,
        Flag("teacher", "A trained model to begin with."),
        _WORKDIR,
        *HOSTS,
    ],
    _selftrain,
)

EVALUATE = Command(
    "evaluate",
    "Score a model or a results file.",
    [
        Flag("model", MODEL.help),
        Flag(
            "results", "COCO JSON, MOT text, a directory of ICDAR or YOLO files, or mined records."
        ),
        _CATEGORIES,
        Flag("data", "Labelled data.", required=True),
        Flag("metric", "coco, voc07, icdar15 (which is also MLT's) or td500."),
        Flag("baseline", "A model to compare with: adds the difference and its 95% interval."),
        Flag("threshold", "The lowest score that counts; for icdar15 and td500 also `best`."),
        JSON,
        *HOSTS,
    ],
    _evaluate,
)
