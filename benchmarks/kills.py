"""Kills `selftrain` at random moments, and holds its result against an undisturbed run's.

    python -m benchmarks.kills WORKDIR [--moments=20] [--seed=0]

A moment is a random time after the run has written some more files. So the kills spread over all
its stages, however much of its time goes in starting up.
"""

import argparse
import hashlib
import json
import pathlib
import subprocess
import sys
import time
from collections.abc import Sequence

import numpy as np

from s4jax.data import records
from tests import toy

_SETTINGS = {
    "model.width": 4,
    "model.fpn_channels": 8,
    "model.box_head_width": 16,
    "model.masks": False,
    "model.detection_nms": 0,  # Few detections, so that no higher limits are compiled.
    "model.short_side": 64,
    "model.long_side": 64,
    "augment.canvas": "64,64",
    "train.steps": 40,
    "train.checkpoint_every": 8,
    "train.validations": 2,
    "train.average": 0.1,
    "train.frozen_stages": 5,
    "mining.miner": "calibrated",
    "mining.chances": "0,0",
    "selector.candidates": 20,
    "student.blend": 0.5,
    "student.fine_tuning": 0.4,
}
_MAX_DELAY = 0.05  # Seconds.


def disturb(
    arguments: Sequence[str], workdir: pathlib.Path, files: int, moments: int, seed: int
) -> list[str]:
    """Reruns `s4jax`, which writes `files` files in all, until it ends. Gives the newest file at
    each kill."""
    rng, kills, seen = np.random.default_rng(seed), [], {}
    for mark in np.sort(rng.choice(np.arange(1, files - 2), moments, replace=False)):
        job = _start(arguments, workdir)
        _watch(job, workdir, seen, max(mark, len(seen) + 1))
        time.sleep(rng.uniform(0, _MAX_DELAY))
        job.kill()
        if job.wait() == -9:
            kills.append(list(seen)[-1])
    write(arguments, workdir)
    return kills


def write(arguments: Sequence[str], workdir: pathlib.Path) -> int:
    """Runs `s4jax` to its end, and counts the files that it was seen to write."""
    job, seen = _start(arguments, workdir), {}
    _watch(job, workdir, seen, sys.maxsize)
    return len(seen)


def results(workdir: pathlib.Path) -> dict[str, str]:
    """The hash of every file but those that hold a time or may be left over."""
    kept = (path for path in workdir.rglob("[!.]*") if path.is_file())
    return {
        str(path.relative_to(workdir)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in kept
        if path.parent.name not in ("tensorboard", "checkpoints") and path.suffix != ".html"
    }


def _start(arguments: Sequence[str], workdir: pathlib.Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "s4jax", *arguments, f"--workdir={workdir}"]
    return subprocess.Popen(command, stdout=sys.stderr)


def _watch(job: subprocess.Popen, workdir: pathlib.Path, seen: dict, count: int) -> None:
    while len(seen) < count and job.poll() is None:
        time.sleep(0.02)
        names = (path.relative_to(workdir) for path in workdir.rglob("[!.]*.*"))
        seen |= dict.fromkeys(map(str, names))
    if job.returncode:
        raise SystemExit(f"s4jax ended with status {job.returncode}.")


def measure(workdir: pathlib.Path, moments: int, seed: int) -> dict:
    arguments = ["selftrain", "--config=demo"]
    arguments += [f"--config.{name}={value}" for name, value in _SETTINGS.items()]
    for name, count in {"labelled": 24, "val": 12, "pool": 1100}.items():
        data = toy.shapes(name, count)
        records.write(workdir / name, data, data.classes, data.category_ids)
        arguments.append(f"--{name}={workdir / name}")
    files = write(arguments, workdir / "undisturbed")
    kills = disturb(arguments, workdir / "killed", files, moments, seed)
    wanted, found = (results(workdir / name) for name in ("undisturbed", "killed"))
    different = sorted({name for name, _ in wanted.items() ^ found.items()})
    return {"killed after": kills, "files compared": len(wanted), "different": different}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=pathlib.Path, help="a new folder")
    parser.add_argument("--moments", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    outcome = measure(**vars(parser.parse_args()))
    print(json.dumps(outcome, indent=2))
    raise SystemExit(bool(outcome["different"]))
