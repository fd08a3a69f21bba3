"""Mined records as results, so that pseudo-labels can be scored like detections."""

from collections.abc import Sequence

from etils import epath

from s4jax.data import records
from s4jax.errors import InputError
from s4jax.evaluation.results import lookup
from s4jax.evaluation.truth import Truth
from s4jax.structures import Detections, State


def read(folder: epath.Path, truths: Sequence[Truth], classes: Sequence[str]) -> list[Detections]:
    """The positives. An image that the miner left out has no detections.

    Frames that a miner generated from a still image have no ground truth, and are not judged.
    """
    dataset, images = records.read(folder), lookup.Images(truths)
    stills = {str(truth.source) for truth in truths}
    found: dict[int, Detections] = {}
    for number, example in enumerate(dataset, start=1):
        if example.source.frame >= 0 and example.source.file in stills:
            continue
        place = f"{folder}, record {number}"
        row = images.by_source(example.source, place)
        truth = truths[row]
        if row in found:
            raise InputError(f"{place}: a second record of {truth.source.file}")
        if (example.width, example.height) != (truth.width, truth.height):
            raise InputError(
                f"{place}: {truth.source.file} is {example.width}x{example.height} here, "
                f"but {truth.width}x{truth.height} in the data"
            )
        positives = example.objects[example.objects.states == State.POSITIVE]
        names = [dataset.classes[label] for label in positives.classes]
        found[row] = Detections.of(
            positives.boxes,
            [lookup.class_number(name, classes, place) for name in names],
            scores=positives.scores,
            shapes=positives.shapes,
        )
    return [found.get(row, Detections.of()) for row in range(len(truths))]
