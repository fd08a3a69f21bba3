"""The report job: what a run's folder holds, as one page. It needs no data and runs no model."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

from etils import epath

from s4jax import files, outputs
from s4jax.errors import InputError
from s4jax.models import model as models
from s4jax.report.findings import Mining, Round, Run, Validation
from s4jax.report.run_page import write_page
from s4jax.selftrain.latency import read_profiles
from s4jax.selftrain.stored import kept
from s4jax.training import curves
from s4jax.training.stage import DONE
from s4jax.training.workdir import JOB

PAGE = "report.html"
SCORES = "scores.json"

_STAGES = ("pre-training", "unblended", "student")


def write_report(workdir: epath.PathLike, out: epath.PathLike | None = None) -> epath.Path:
    """Writes the page of a `selftrain` or `train` run, finished or not, and gives its path."""
    workdir = epath.Path(workdir)
    if not (workdir / JOB).exists():
        inner = [workdir / name for name in files.names(workdir) if (workdir / name / JOB).exists()]
        hint = f"Did you mean {inner[0]}?" if inner else "Give the --workdir of train or selftrain."
        raise InputError(f"{workdir} is not a run: it holds no {JOB}. {hint}")
    job = files.read_json(workdir / JOB)
    try:
        run = (_self_training if "pool" in job else _training)(workdir, job["config"])
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{workdir}: its {JOB} or {SCORES} is not a run's: {error!r}") from error
    path = epath.Path(out or workdir / PAGE)
    write_page(path, run)
    return path


def write_scores(workdir: epath.Path, scores: Mapping[str, Any]) -> None:
    """Writes a run's `SCORES` file, unless a user's file has that name."""
    path = workdir / SCORES
    outputs.require_owned_file(path, lambda file: outputs.has_json_keys(file, "scores", "best"))
    files.write_json(path, scores)


def _self_training(workdir: epath.Path, config: Mapping[str, Any]) -> Run:
    numbers = itertools.takewhile(lambda n: (workdir / f"round-{n}").exists(), itertools.count(1))
    folders = [f"round-{number}" for number in numbers]
    rounds = [
        Round(n, kept(workdir / name, Mining), kept(workdir / name / "student", Validation))
        for n, name in enumerate(folders, 1)
    ]
    teacher = kept(workdir / "teacher", Validation)
    stages = ["teacher", *(f"{folder}/{stage}" for folder in folders for stage in _STAGES)]
    by_stage: Any = {stage: curves.read(workdir / stage) for stage in stages}
    run = Run(str(workdir), config["metric"], False, by_stage, {}, None, teacher, rounds)
    if not (workdir / SCORES).exists():
        return dataclasses.replace(run, scores={k: x.score for k, x in run.validated.items()})
    outcome = files.read_json(workdir / SCORES)
    return dataclasses.replace(
        run,
        is_finished=True,
        scores=outcome["scores"],
        best=outcome["best"],
        reasons=outcome.get("reasons", {}),
        profiles=read_profiles(workdir),
    )


def _training(workdir: epath.Path, config: Mapping[str, Any]) -> Run:
    tagged: Any = curves.read(workdir)
    card = models.read_card(workdir / "model") if models.exists(workdir / "model") else None
    name = f"step {card.step}" if card else None
    return Run(
        str(workdir),
        config["metric"],
        is_finished=(workdir / DONE).exists(),
        curves={"training": tagged},
        scores={name: card.headline} if card and name else {},
        best=name,
        details={
            tag.removeprefix("val/"): value
            for tag, curve in tagged.items()
            for step, value in curve
            if card and step == card.step and tag.startswith("val/")
        },
    )
