"""Cloud TPU: ask for a slice, run on all its workers, and ask again after a preemption."""

import argparse
import contextlib
import dataclasses
import pathlib
import subprocess
import sys
import tempfile
import time

from launch import options, shell, statuses, tpu_worker
from launch.job import Job, LaunchError
from launch.subprocesses import run_with_timeout
from launch.tpu_slice import ABSENT, ACTIVE, WITHDRAWN, Slice

_CHECKOUT = pathlib.Path(__file__).parents[1]
_RUNTIMES = {
    "v4": "tpu-ubuntu2204-base",
    "v5litepod": "v2-alpha-tpuv5-lite",
    "v5p": "v2-alpha-tpuv5",
    "v6e": "v2-alpha-tpuv6e",
}
_SILENT_POLLS = 10
_SLOW_COMMAND_FACTOR = 6  # Multiplies --timeout for installing, and creating or deleting a slice.


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("run", "logs", "delete"), default="run")
    add("--name", type=options.name, required=True, help="The slice's name.")
    add("--zone", required=True)
    add("--project", help="By default, gcloud's own.")
    add("--type", help="The accelerator type, such as v5litepod-16 or v6e-32.")
    add("--runtime", help="The TPU software version; by default, the usual one for the type.")
    add("--spot", action="store_true", help="Ask for cheaper machines that may be preempted.")
    add("--keep", action="store_true", help="Do not delete the slice when the job ends.")
    add("--poll", type=options.count, default=60, help="Seconds between checks; %(default)s.")
    add(
        "--timeout",
        type=options.positive,
        default=300,
        help="Seconds after which a gcloud call counts as failed; %(default)s.",
    )
    add("--worker", default="0", help="Whose log to print: a number, or all; %(default)s.")
    add("--lines", type=options.positive, default=40, help="Of a log, to print; %(default)s.")
    options.add_grace(parser)
    for step, example in {"create": "--network=tpus", "ssh": "--internal-ip"}.items():
        help = f"A further flag for gcloud, such as --{step}-flag={example}. May be repeated."
        add(f"--{step}-flag", action="append", default=[], help=help)


def launch(job: Job, given: argparse.Namespace) -> int:
    tpu = Slice(given.name, given.zone, given.project, given.ssh_flag)
    if given.action == "run":
        with tempfile.TemporaryDirectory() as folder:
            run = _Run(tpu, job, given, f"{folder}/{tpu_worker.ARCHIVE}")
            return run.show() if given.dry_run else run.to_the_end()
    log = tpu.ssh(tpu_worker.log(given.lines), given.worker)
    command = log if given.action == "logs" else tpu.delete()
    if given.dry_run:
        print(shell.join(command))
        return 0
    timeout_seconds = given.timeout * (1 if given.action == "logs" else _SLOW_COMMAND_FACTOR)
    status = run_with_timeout(command, timeout_seconds).returncode
    return status if status >= 0 else statuses.TRY_AGAIN


@dataclasses.dataclass
class _Run:
    tpu: Slice
    job: Job
    given: argparse.Namespace
    archive: str
    owns_slice: bool = False
    last_state: str = ""

    def __post_init__(self) -> None:
        self.job.require_lasting_output()
        self.create = self.tpu.create(_request(self.given))
        # Packed once, so that a restart runs the same code whatever has been edited since.
        sources = "--exclude=__pycache__", "-C", str(_CHECKOUT), *tpu_worker.SOURCES
        self.pack = ["tar", "-czf", self.archive, *sources]
        timeout, grace = self.given.timeout, self.given.grace
        self.deploy_steps = [
            (self.tpu.copy(self.archive), timeout),
            (self.tpu.ssh(tpu_worker.stop(grace)), timeout + 2 * grace),
            (self.tpu.ssh(tpu_worker.INSTALL), timeout * _SLOW_COMMAND_FACTOR),
            (self.tpu.ssh(tpu_worker.start(self.job)), timeout),
        ]
        self.report = self.tpu.ssh(tpu_worker.REPORT)
        # The scores of `evaluate` exist only in the log, which is deleted with the slice.
        line_count = None if self.job.split()[0] == "evaluate" else self.given.lines
        self.logs = self.tpu.ssh(tpu_worker.log(line_count))

    def show(self) -> int:
        stages = {
            "Once": [self.pack],
            "Unless the slice is there": [self.create],
            "Until it is ACTIVE": [self.tpu.list_all()],
            "At each attempt": [command for command, _ in self.deploy_steps],
            "Until every worker has ended": [self.report],
            "Then": [self.logs],
            "After a preemption, and at the end if this run made the slice": [self.tpu.delete()],
        }
        for when, commands in stages.items():
            print(f"# {when}:", *map(shell.join, commands), sep="\n")
        return 0

    def to_the_end(self) -> int:
        subprocess.run(self.pack, check=True)
        state = self.tpu.state(self.given.timeout)
        if state == WITHDRAWN:
            self._run_slow_command(self.tpu.delete()).check_returncode()
        if state in (ABSENT, WITHDRAWN):
            self._run_slow_command(self.create).check_returncode()
            self.owns_slice = True
        is_deleted = False
        try:
            status = statuses.retry(self._attempt, self.job.retries)
            if self.owns_slice and not self.given.keep:
                is_deleted = self._run_slow_command(self.tpu.delete()).returncode == 0
            return status
        finally:
            if not is_deleted:
                _say(f"If the slice is up, it is billed until: {shell.join(self.tpu.delete())}")

    def _attempt(self) -> int:
        if self._settled_state() != ACTIVE:
            # Google never brings a preempted slice back.
            self._insist(self.tpu.delete())
            self._insist(self.create)
            self.owns_slice = True
            if self._settled_state() != ACTIVE:
                return statuses.TRY_AGAIN
        if any(run_with_timeout(*step).returncode for step in self.deploy_steps):
            time.sleep(self.given.poll)
            return statuses.TRY_AGAIN
        return self._watch()

    def _run_slow_command(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        return run_with_timeout(command, self.given.timeout * _SLOW_COMMAND_FACTOR)

    def _insist(self, command: list[str]) -> None:
        """For a step that has worked before: a quota, say, may take a while to be free again."""
        for _ in range(_SILENT_POLLS):
            if self._run_slow_command(command).returncode == 0:
                return
            time.sleep(self.given.poll)
        raise LaunchError(f"This keeps failing: {shell.join(command)}")

    def _watch(self) -> int:
        silent = 0
        while silent < _SILENT_POLLS:
            time.sleep(self.given.poll)
            if self._settled_state() != ACTIVE:
                break
            answer = run_with_timeout(self.report, self.given.timeout, capture_output=True)
            reports = tpu_worker.reported(answer.stdout)
            ended = [status for status in reports if status is not None]
            all_answered = bool(reports) and answer.returncode == 0
            if set(ended) & set(statuses.FATAL) or (all_answered and ended == reports):
                run_with_timeout(self.logs, self.given.timeout)
                return statuses.overall(ended)
            silent = 0 if all_answered else silent + 1
            if silent:
                _say(f"Not every worker answered:\n{answer.stderr}")
        return statuses.TRY_AGAIN

    def _settled_state(self) -> str:
        """Waits while the slice is queued or changing, and while Google cannot be reached."""
        while True:
            # A listing that fails is no reason to disturb the job.
            with contextlib.suppress(subprocess.CalledProcessError):
                state = self.tpu.state(self.given.timeout)
                if state != self.last_state:
                    self.last_state = state
                    _say(f"The slice is {state}.")
                if state in (ABSENT, WITHDRAWN, "DELETING"):
                    raise LaunchError(f"Someone deleted {self.tpu.name}, so the job ends here.")
                if state in (ACTIVE, "SUSPENDED", "FAILED"):
                    return state
            time.sleep(self.given.poll)


def _request(given: argparse.Namespace) -> list[str]:
    if not given.type:
        raise LaunchError("--type is missing, such as --type=v5litepod-16.")
    runtime = given.runtime or _RUNTIMES.get(given.type.partition("-")[0])
    if not runtime:
        raise LaunchError(f"--type={given.type} is none of {', '.join(_RUNTIMES)}: give --runtime.")
    flags = [f"--accelerator-type={given.type}", f"--runtime-version={runtime}"]
    return flags + ["--spot"] * given.spot + given.create_flag


def _say(message: str) -> None:
    print(f"launch: {message}", file=sys.stderr)
