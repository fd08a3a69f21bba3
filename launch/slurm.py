"""Slurm: a job on several nodes, or an array job for mining."""

import argparse
import os
import pathlib
import string
import subprocess

from launch import options, shell, statuses
from launch.job import Job


class _Template(string.Template):
    delimiter = "@@"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", type=options.name, default="s4jax", help="Names the job and its log.")
    options.add_hosts(parser, default=1)
    options.add_resources(parser)
    options.add_grace(parser)
    options.add_python(parser)
    add(
        "--sbatch",
        type=options.matching(r"-[^\r\n]+", "one line that holds a flag of sbatch's"),
        action="append",
        default=[],
        help="A further directive, such as --sbatch=--time=12:00:00. May be repeated.",
    )


def launch(job: Job, given: argparse.Namespace) -> int:
    text = script(job, given)
    if given.dry_run:
        print(text, end="")
        return 0
    return subprocess.run(["sbatch"], input=os.fsencode(text)).returncode


def script(job: Job, given: argparse.Namespace) -> str:
    name, flags = job.split()
    index = "$SLURM_ARRAY_TASK_ID" if job.is_mining else "$index"
    place = job.place(index, given.hosts, "$coordinator")
    template = _Template(pathlib.Path(__file__).with_name("slurm.sbatch").read_text())
    return template.substitute(
        directives="\n".join(f"#SBATCH {each}" for each in _directives(job, given)),
        program=shell.join([*job.program(given.python), name]),
        place=" ".join(f'"{flag}"' for flag in place),
        flags=shell.join(flags),
        fatal=" | ".join(map(str, statuses.FATAL)),
        retries=job.retries,
    )


def _directives(job: Job, given: argparse.Namespace) -> list[str]:
    if job.is_mining:
        layout = ["--nodes=1", f"--array=0-{given.hosts - 1}", "--output=%x-%A_%a.log"]
    else:
        layout = [f"--nodes={given.hosts}", "--output=%x-%j.log"]
    return [
        f"--job-name={given.name}",
        *layout,
        "--ntasks-per-node=1",
        f"--cpus-per-task={given.cpus}",
        *([f"--gpus-per-node={given.gpus}"] if given.gpus else []),
        *([f"--mem={given.memory}G"] if given.memory else []),
        f"--signal=TERM@{given.grace}",
        "--requeue",
        "--open-mode=append",
        *given.sbatch,
    ]
