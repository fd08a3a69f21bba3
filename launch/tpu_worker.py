"""The Bash that each worker of a Cloud TPU slice runs.

s4jax runs detached, so that a dropped connection does not end it, and holds a lock while it lives.
Each script may safely run twice, as it does when gcloud reconnects.
"""

import re

from launch import shell
from launch.job import FIND_PEERS, Job

ARCHIVE = "s4jax-source.tar.gz"
SOURCES = ("pyproject.toml", "constraints.txt", "README.md", "LICENSE", "s4jax")

_ENTER = "mkdir -p ~/s4jax-job && cd ~/s4jax-job"
_IS_IDLE = "flock --nonblock lock true"

INSTALL = (
    f"{_ENTER} && rm -rf source && mkdir source && tar -xzf ~/{ARCHIVE} -C source"
    " && python3 -m pip install --quiet --upgrade --target tools uv"
    " && tools/bin/uv venv --quiet --allow-existing --python 3.14 venv"
    " && tools/bin/uv pip install --quiet --python venv/bin/python --reinstall-package s4jax"
    ' --constraint source/constraints.txt "./source[gcs]" "jax[tpu]"'
)

# A worker that has rebooted holds no lock and has no status.
REPORT = (
    f"{_ENTER} && if {_IS_IDLE}; then echo s4jax-status=$(cat status 2>/dev/null || echo 255);"
    " else echo s4jax-status=running; fi"
)


def reported(output: str) -> list[int | None]:
    """Each worker's exit status, or None if it is still running."""
    found = re.findall(r"s4jax-status=(\d+|running)", output)
    return [None if status == "running" else int(status) for status in found]


def stop(grace: int) -> str:
    return (
        f"{_ENTER} && {{ {_IS_IDLE} || {{ kill $(cat pid);"
        f" flock --timeout {grace} lock true || kill -KILL $(cat pid); }};"
        f" flock --timeout {grace} lock rm -f status; }}"
    )


def start(job: Job) -> str:
    name, flags = job.split()
    command = shell.join([*job.program("venv/bin/python"), name, *FIND_PEERS, *flags])
    return (
        f"{_ENTER} && exec 9>lock && if flock --nonblock 9 && [ ! -e status ]; then"
        f' (trap "" HUP; {command} & echo $! >pid; wait $!; echo $? >status)'
        " </dev/null >>log 2>&1 & fi"
    )


def log(lines: int | None) -> str:
    """Prints the last `lines` lines of the log, or the whole log if `lines` is None."""
    return f'{_ENTER} && tail -n {lines or "+1"} log | sed "s/^/$HOSTNAME: /"'
