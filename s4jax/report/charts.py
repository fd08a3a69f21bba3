"""Line charts for a page, as SVG in base64."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from s4jax.report.findings import Curve

_POINTS = 300
_INK = "#808080"  # Legible on a light page and on a dark one.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "s4jax",  # Or each file would get ids of its own.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.2,
    "legend.frameon": False,
    "legend.fontsize": 9,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), _INK),
}


def by_step(curves: Mapping[str, Curve], quantity: str) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = _figure(curves, "step", quantity)
        figure.axes[0].set(xlim=(0, None), ylim=(0, None))
        return _svg(figure)


def precision_recall(curves: Mapping[str, Curve], dots: Curve) -> str:
    """`dots` has one point for each curve."""
    with matplotlib.rc_context(_STYLE):
        figure = _figure(curves, "recall: objects found", "precision: boxes that are right")
        (axes,) = figure.axes
        for line, dot in zip(axes.get_lines(), dots, strict=True):
            axes.plot(*dot, "o", color=line.get_color(), clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        return _svg(figure)


def _figure(curves: Mapping[str, Curve], x: str, y: str) -> Figure:
    figure = Figure(figsize=(4, 3))
    axes = figure.add_axes((0.18, 0.16, 0.76, 0.81), xlabel=x, ylabel=y)
    for curve in curves.values():
        axes.plot(*_thinned(curve).T, marker="." if len(curve) < 10 else "")
    axes.legend(axes.get_lines(), curves, ncols=1 + (len(curves) > 4))
    return figure


def _thinned(curve: Curve) -> np.ndarray:
    """A long curve as the means of its stretches."""
    points = np.reshape(curve, (-1, 2))
    if len(points) <= _POINTS:
        return points
    return np.array([stretch.mean(axis=0) for stretch in np.array_split(points, _POINTS)])


def _svg(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    return base64.b64encode(file.getvalue()).decode()
