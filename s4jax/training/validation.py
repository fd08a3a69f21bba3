"""Scoring a model on held-out images, and choosing its score threshold there."""

import dataclasses
import io
from collections.abc import Iterable, Iterator, Sequence

from etils import epath
from tqdm import tqdm

from s4jax import files, hosts
from s4jax.data import detection_records, schema, tfrecord
from s4jax.data.dataset import Dataset
from s4jax.data.prefetch import prefetch
from s4jax.data.sources import with_classes
from s4jax.evaluation import metrics
from s4jax.evaluation.truth import Truth
from s4jax.inference.predictor import Predictor
from s4jax.models.model import Model
from s4jax.structures import Detections


def validate(
    model: Model, val: Dataset, metric: str, precision: str
) -> tuple[Model, metrics.Scores]:
    """The scores, and the model with them and its best threshold on its card."""
    truths, detections = detect(model, with_classes(val, model.card.classes), precision)
    return calibrate(model, truths, detections, metric)


def calibrate(
    model: Model, truths: Sequence[Truth], detections: Sequence[Detections], metric: str
) -> tuple[Model, metrics.Scores]:
    """`validate`, for detections that are at hand."""
    threshold = metrics.best_threshold(metric, truths, detections)
    scores = metrics.evaluate(metric, truths, detections, model.card.classes, threshold)
    by_class = metrics.class_thresholds(metric, truths, detections, len(model.card.classes))
    card = dataclasses.replace(
        model.card,
        metric=metric,
        threshold=threshold,
        headline=scores.headline,
        class_thresholds=by_class,
    )
    return dataclasses.replace(model, card=card), scores


def detect(
    model: Model, data: Dataset, precision: str = "auto"
) -> tuple[list[Truth], list[Detections]]:
    """Every image's labels and detections. Each host reads a share, and all get the whole."""
    first, end = (len(data) * (hosts.index() + i) // hosts.count() for i in (0, 1))
    stream = Predictor(model, precision).paired(
        prefetch(data.read, range(first, end)), lambda example: example.image
    )
    bar = tqdm(stream, "detecting", end - first, unit="img", disable=not hosts.is_leader())
    pairs = [(Truth(x.source, x.height, x.width, x.objects), found) for x, found in bar]
    if hosts.count() > 1:
        shares = hosts.gather(b"".join(_pack(pairs, data.classes, model.card.classes)))
        pairs = list(_unpack(b"".join(shares), "another host's detections"))
    return _unzip(pairs)


def detect_once(
    model: Model, data: Dataset, precision: str, path: epath.Path
) -> tuple[list[Truth], list[Detections]]:
    """`detect`, unless the file at `path` has kept its result."""
    if hosts.once(path.exists):
        return _unzip(list(_unpack(path.read_bytes(), str(path))))
    truths, detections = detect(model, data, precision)
    packed = _pack(zip(truths, detections, strict=True), data.classes, model.card.classes)
    hosts.once(lambda: files.publish(path, b"".join(packed)))
    return truths, detections


def _unzip(pairs: Sequence[tuple[Truth, Detections]]) -> tuple[list[Truth], list[Detections]]:
    return [truth for truth, _ in pairs], [found for _, found in pairs]


def _pack(
    pairs: Iterable[tuple[Truth, Detections]], labelled: Sequence[str], detected: Sequence[str]
) -> Iterator[bytes]:
    for truth, found in pairs:
        for table, classes in ((truth.objects, labelled), (found, detected)):
            size = truth.height, truth.width
            yield detection_records.record(truth.source, size, table, classes)


def _unpack(content: bytes, place: str) -> Iterator[tuple[Truth, Detections]]:
    payloads = tfrecord.read_all(io.BytesIO(content), len(content), place)
    parsed = (schema.parse(payload, place) for _, payload in payloads)
    for x, found in zip(parsed, parsed, strict=True):
        yield Truth(x.source, x.height, x.width, x.objects), detection_records.detections(found)
