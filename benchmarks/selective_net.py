"""The selective net's positives beside every score threshold, on the pool's true labels.

    python -m benchmarks.selective_net DATA WORKDIR [--figure=FILE]

DATA and WORKDIR are those of `benchmarks.s4od_table_5`.
"""

import argparse
import json
import pathlib

import numpy as np
from etils import epath
from matplotlib.figure import Figure

from benchmarks.s4od_table_5 import study
from s4jax.data.sources import open_data
from s4jax.evaluation import matches, metrics, voc
from s4jax.selftrain.mine import mine
from s4jax.structures import Detections, State

_NETS = {"The paper's net": "s2od", "Our default": ""}


def curve(truths: list[metrics.Truth], found: list[Detections]) -> np.ndarray:
    """[3, boxes]: the precision, recall and score as each further box is accepted."""
    record = matches.match(voc.match_image, truths, found)
    counted = record.outcomes[:, 0] != matches.Outcome.IGNORED
    hits = np.cumsum(record.outcomes[counted, 0] == matches.Outcome.HIT)
    precision, recall = hits / np.arange(1, len(hits) + 1), hits / record.wanted.sum()
    return np.stack([precision, recall, record.scores[counted]])


def measure(data: epath.Path, workdir: epath.Path, figure: pathlib.Path | None) -> dict:
    small, true_pool = study(data, workdir, "objects_resnet18", {}), open_data(data / "pool")
    truths, table, curves, points = metrics.truths(true_pool), {}, {}, {}
    for name, method in _NETS.items():
        config = small.config(method=method)
        teacher = small.ready(small.teacher, config)
        found = small.detect(teacher, small.pool, selects=True)
        curves["Score thresholds" if method else "Voted scores"] = curve(truths, found)
        chances = [each.replace(scores=each.selector[:, State.POSITIVE]) for each in found]
        curves[name] = curve(truths, chances)

        out = workdir / (method or "default") / "pseudo"
        mined = mine(config, teacher, small.pool, out, cache=workdir / "cache")
        labels = {x.source: x.objects[x.objects.states == State.POSITIVE] for x in mined}
        chosen = [labels.get(truth.source, Detections.of()) for truth in truths]
        points[name] = precision, recall = curve(truths, chosen)[:2, -1].tolist()
        rival = _precision_at(curves["Score thresholds"], recall)
        table[name] = {"precision": precision, "recall": recall, "a threshold's precision": rival}
    table["precision by recall"] = {
        name: {tenths / 10: _precision_at(each, tenths / 10) for tenths in range(2, 9)}
        for name, each in curves.items()
    }
    if figure:
        _draw(curves, points).savefig(figure, dpi=110)
    return table


def _precision_at(curve: np.ndarray, recall: float) -> float:
    return float(curve[0, curve[1] >= recall].max(initial=0))


def _draw(curves: dict[str, np.ndarray], points: dict[str, list[float]]) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    for name, (precision, recall, _) in curves.items():
        (line,) = axes.plot(recall, precision, label=name)
        if name in points:
            axes.plot(*points[name][::-1], "o", color=line.get_color())
    axes.legend(loc="lower left")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=epath.Path)
    parser.add_argument("workdir", type=epath.Path)
    parser.add_argument("--figure", type=pathlib.Path, help="also draw the curves in this file")
    given = parser.parse_args()
    print(json.dumps(measure(**vars(given)), indent=2))
