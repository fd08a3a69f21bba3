"""The text paper's story in miniature, on generated pictures. It downloads nothing.

A teacher learns words on clear signs. It is then shown unlabelled video of murky ones, where
tracking finds what it missed, and its student learns from that.
"""

import dataclasses
import pathlib
from typing import NamedTuple

from s4jax.config import Config
from s4jax.data.dataset import Dataset
from s4jax.data.pools import Pool, open_pool
from s4jax.data.synth import fonts, footage
from s4jax.data.synth.scenes import World
from s4jax.data.synth.style import Style
from s4jax.models import model as models
from s4jax.selftrain.evaluate import Evaluation, evaluate
from s4jax.selftrain.report import PAGE
from s4jax.selftrain.rounds import selftrain

CLEAR = Style(
    size=(128, 128),
    signs=(2, 4),
    lines=2,
    words=1,
    letter_height=11,
    spread=0.15,
    slant=0.4,
    contrast=(130, 230),
    ornaments=0.3,
    clutter=1,
    lighting=0.2,
    blur=0.1,
    noise=2,
)
MURKY = dataclasses.replace(CLEAR, contrast=(70, 160), clutter=4, lighting=1.0, blur=0.9, noise=14)

_COUNTS = {"videos": 150, "source": 2000, "source-test": 300, "target-val": 200, "target-test": 600}
_CLIP_FRAMES = 20


class Data(NamedTuple):
    labelled: Dataset
    source_test: Dataset
    pool: Pool
    val: Dataset
    test: Dataset


def generate(config: Config, folder: pathlib.Path) -> Data:
    """Two labelled sets of the clear domain, then videos and two labelled sets of the murky one."""
    bundled, seed = fonts.load(), len(Data._fields) * config.train.seed
    source, target = World(CLEAR, bundled), World(MURKY, bundled)

    def stills(world: World, name: str) -> Dataset:
        return world.write(folder / name, _COUNTS[name], seed + list(_COUNTS).index(name))

    # Records store their seed and clips do not, so a changed seed is rejected before any clip.
    labelled = stills(source, "source")
    footage.film(target, folder / "videos", _COUNTS["videos"], _CLIP_FRAMES, seed)
    return Data(
        labelled,
        stills(source, "source-test"),
        open_pool(folder / "videos", config.mining),
        stills(target, "target-val"),
        stills(target, "target-test"),
    )


def demo(config: Config, workdir: str | pathlib.Path) -> dict[str, Evaluation | pathlib.Path]:
    """Self-trains in the local folder `workdir`, and scores teacher and student on test images.
    The last entry is the path of the run's report."""
    data, run = generate(config, pathlib.Path(workdir, "data")), pathlib.Path(workdir, "run")
    outcome = selftrain(config, data.labelled, data.pool, run, val=data.val)
    teacher, *students = (models.load(run / name / "model") for name in outcome.scores)
    evaluations = {
        "The teacher, on clear signs like those it learned": evaluate(
            teacher, data.source_test.name
        ),
        "The teacher, on murky signs": evaluate(teacher, data.test.name),
    }
    if students:
        student = evaluate(students[0], data.test.name, baseline=teacher)
        evaluations["The student, on murky signs"] = student
    return {**evaluations, "The report": run / PAGE}
