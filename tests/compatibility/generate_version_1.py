"""Writes the fixtures in version_1/. It must be run with the s4jax of commit 4fffbb6.

The fixtures are evidence of what that release stored. If a test of them fails, fix the code that
reads them. To add a fixture, copy tests/compatibility/ into a checkout of 4fffbb6 and run there:

    JAX_PLATFORMS=cpu python -m tests.compatibility.generate_version_1

This script uses the names of that commit, so it must not follow later renames.

    version_1/config.py      input: the config of both runs
    version_1/records/       the runs' labelled, pool and val sets; all_fields, with every field set
    version_1/finished/      a finished selftrain run; round-1/selector has a selective net
    version_1/interrupted/   the same job, stopped by SIGTERM in the middle of the student's stage
    version_1/expected/      all_fields as JSON, and the detections of round-1/selector on the pool
"""

import contextlib
import dataclasses
import json
import os
import pathlib
import shutil
import signal
import tempfile
from unittest import mock

import numpy as np

from s4jax.cli.main import TRY_AGAIN, run
from s4jax.data import images, records
from s4jax.data.dataset import Problem
from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.structures import Example, Objects, Origin, Source, State
from s4jax.training.progress import Progress
from tests import toy

FIXTURE_DIRECTORY = pathlib.Path(__file__).parent / "version_1"
CATEGORY_IDS = (5, 7, 90)
IMAGE_COUNTS = {"labelled": 16, "pool": 3, "val": 2}
INTERRUPT_STEP = 10


def write_run_inputs():
    for name, image_count in IMAGE_COUNTS.items():
        dataset = toy.shapes(name, image_count)
        examples = list(dataset)
        if name == "pool":
            examples = [dataclasses.replace(x, objects=Objects.of()) for x in examples]
        records.write(f"records/{name}", examples, dataset.classes, CATEGORY_IDS)


def write_all_fields_records():
    """Writes records that use every field, and their content as JSON, taken before writing."""
    pixels = np.arange(24 * 32 * 3).reshape(24, 32, 3).astype(np.uint8)
    triangle = np.array([[1, 2], [9.5, 2], [1, 8.25]], np.float32)
    objects = Objects.of(
        [[1, 2, 13.5, 12.25], [20, 4, 25, 7], [3, 14, 30, 22]],
        [2, 0, 1],
        scores=[1, 0.75, 0.125],
        shapes=[Polygons((triangle, triangle + 4)), Bitmap(np.tri(3, 5, dtype=bool), 20, 4), None],
        selector=[[np.nan] * 3, [0.5, 0.375, 0.125], [0.0625, 0.1875, 0.75]],
        states=[State.POSITIVE, State.IGNORE, State.HARD_NEGATIVE],
        targets=[0.875, 0.5, 0],
        origins=[Origin.HUMAN, Origin.TRACKER, Origin.DETECTOR],
        areas=[53.125, np.nan, np.nan],
        tracks=[-1, 4, 9],
    )
    objects.neighbours[1] = [[6, 19, 4, 24, 7], [8, 21, 4, 26, 7]]
    examples = [
        Example(images.encode(pixels), 24, 32, Source("vidéo/a b.mp4", "17", 7, 0.28), objects),
        Example(images.encode(pixels[:8]), 8, 32, Source("background.jpg"), Objects.of()),
    ]
    problems = [Problem("skipped: corrupt image", "corrupt.jpg", 2)]
    classes = ("disc", "triangle", "square")
    records.write("records/all_fields", examples, classes, CATEGORY_IDS, problems=problems)

    expected = [
        dataclasses.asdict(example) | {"image": example.image.hex()} for example in examples
    ]
    for example in expected:
        shapes = example["objects"]["shapes"]
        example["objects"]["shapes"] = [shape and dataclasses.asdict(shape) for shape in shapes]
    content = json.dumps(expected, default=np.ndarray.tolist)
    pathlib.Path("expected/examples.json").write_text(content + "\n")


def run_selftrain(workdir):
    inputs = [f"--{name}=records/{name}" for name in IMAGE_COUNTS]
    return run(["selftrain", "--config=config.py", *inputs, f"--workdir={workdir}"])


def interrupt_student(workdir):
    """Returns a context manager that raises SIGTERM after the student's step INTERRUPT_STEP."""
    record_step = Progress.record

    def record_and_interrupt(progress, step, metrics):
        record_step(progress, step, metrics)
        if step == INTERRUPT_STEP and pathlib.Path(workdir, "round-1/unblended").exists():
            signal.raise_signal(signal.SIGTERM)

    return mock.patch.object(Progress, "record", record_and_interrupt)


def write_expected_detections(output_directory):
    flags = ["--model=finished/round-1/selector", "--threshold=0.05", f"--out={output_directory}"]
    assert run(["predict", *flags, "records/pool"]) == 0
    shutil.copyfile(output_directory / "results.json", "expected/detections.json")


def main():
    # All paths are relative, so that no stored file contains a path of this machine.
    with contextlib.chdir(FIXTURE_DIRECTORY), tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["XDG_CACHE_HOME"] = temporary_directory
        for name in ("records", "finished", "interrupted", "expected"):
            shutil.rmtree(name, ignore_errors=True)
        pathlib.Path("expected").mkdir()
        write_run_inputs()
        write_all_fields_records()
        assert run_selftrain("finished") == 0
        with interrupt_student("interrupted"):
            assert run_selftrain("interrupted") == TRY_AGAIN
        write_expected_detections(pathlib.Path(temporary_directory, "predictions"))


if __name__ == "__main__":
    main()
