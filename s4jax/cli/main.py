"""The `s4jax` program: finds the command, parses its flags, and turns errors into exit statuses."""

import difflib
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence

from absl import flags

from s4jax import process
from s4jax.cli import data, jobs, report, retrieve, serving
from s4jax.errors import InputError, Preempted, is_refusal, is_transient

COMMANDS = {
    command.name: command
    for command in (
        jobs.DEMO,
        data.IMPORT,
        data.INSPECT,
        data.SYNTH,
        retrieve.RETRIEVE,
        jobs.TRAIN,
        jobs.MINE,
        jobs.SELFTRAIN,
        jobs.EVALUATE,
        report.REPORT,
        report.REVIEW,
        serving.PREDICT,
        serving.EXPORT,
        serving.CONVERT,
    )
}

BAD_INPUT, FAULT, TRY_AGAIN, INTERRUPTED = 2, 70, 75, 130
"""Launchers retry any status but the first two."""

_GRACE = 3  # Seconds for an orderly end. After a failure, other hosts may never join in it.


def main() -> None:
    process.tune()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("\n%(message)s"))
    logging.getLogger("s4jax").addHandler(handler)
    logging.getLogger("s4jax").setLevel(logging.INFO)
    logging.getLogger("s4jax").propagate = False
    signal.signal(signal.SIGTERM, _stop)
    sys.unraisablehook = _stop_again
    try:
        status = run(sys.argv[1:])
    except Exception:
        traceback.print_exc()
        status = FAULT
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if status:
        timer = threading.Timer(_GRACE, os._exit, [status])
        timer.daemon = True
        timer.start()
    sys.exit(status)


def _stop(*_: object) -> None:
    """Training has a handler of its own. All other work is published piece by piece."""
    raise Preempted("Asked to stop.")


def _stop_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that a signal raises in the midst of a finaliser."""
    if isinstance(dropped.exc_value, Preempted):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(dropped)


def run(arguments: Sequence[str]) -> int:
    """Runs one command line, and gives its exit status."""
    name, *rest = arguments or ["--help"]
    try:
        if name in ("--help", "-h", "help"):
            print(_overview())
        elif name not in COMMANDS:
            (nearest,) = difflib.get_close_matches(name, COMMANDS, n=1, cutoff=0)
            raise InputError(f"There is no command {name!r}. Did you mean {nearest!r}?")
        elif {"--help", "-h"} & set(rest):
            print(COMMANDS[name].help())
        else:
            print(COMMANDS[name](rest))
    except (Preempted, Exception) as error:
        if isinstance(error, Preempted) or is_transient(error):
            print(f"s4jax: {_describe_error(error)}", file=sys.stderr)
            print("Run the same command to go on.", file=sys.stderr)
            return TRY_AGAIN
        if not is_refusal(error) and not isinstance(error, flags.Error | ImportError):
            raise
        print(f"s4jax: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _describe_error(error: BaseException) -> str:
    """Adds the cause to a library's error: gcsfs hides why a token refresh failed."""
    message = str(error) or type(error).__name__
    if error.__cause__ is None or str(error.__cause__).strip() in message:
        return message
    return f"{message} (caused by {error.__cause__!r})"


def _overview() -> str:
    rows = (f"  {command.name:<10} {command.summary}" for command in COMMANDS.values())
    return "\n".join(
        ["Usage: s4jax COMMAND [FLAGS]", "", *rows, "", "`s4jax COMMAND --help` lists its flags."]
    )
