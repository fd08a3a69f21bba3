"""Several processes on this machine's CPU, as a rehearsal."""

import argparse
import dataclasses
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence

from launch import options, shell, statuses
from launch.job import Job

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_hosts(parser, default=2)
    options.add_python(parser)


def launch(job: Job, given: argparse.Namespace) -> int:
    # Each process takes every device that it sees, so they cannot share an accelerator.
    job = dataclasses.replace(job, environment={"JAX_PLATFORMS": "cpu", **job.environment})
    if given.dry_run:
        print(*map(shell.join, _commands(job, given)), sep="\n")
        return 0
    return statuses.retry(lambda: _run_together(_commands(job, given)), job.retries)


def _commands(job: Job, given: argparse.Namespace) -> list[list[str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = "{}:{}".format(*free.getsockname())
    name, flags = job.split()
    return [
        [*job.program(given.python), name, *job.place(index, given.hosts, coordinator), *flags]
        for index in range(given.hosts)
    ]


def _run_together(commands: Sequence[Sequence[str]]) -> int:
    """Waits for every process. A signal to the launcher makes them save, and ends the retries."""
    stops: list[int] = []
    processes: list[subprocess.Popen] = []

    def stop(number: int, frame: object) -> None:
        stops.append(number)
        for process in processes:
            process.send_signal(signal.SIGTERM if len(stops) == 1 else signal.SIGKILL)

    previous = {number: signal.signal(number, stop) for number in _STOPS}
    try:
        # In sessions of their own, they get no Ctrl-C from the terminal, which would not save.
        processes.extend(
            subprocess.Popen(command, start_new_session=True) for command in commands if not stops
        )
        codes = [process.wait() for process in processes]
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    status = statuses.overall(code if code >= 0 else 128 - code for code in codes or [1])
    if stops:
        sys.exit(status)
    return status
