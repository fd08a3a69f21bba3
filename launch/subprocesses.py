"""Runs a command with a timeout that also terminates its child processes."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence

from launch import shell


def run_with_timeout(
    command: Sequence[str], timeout_seconds: float, *, capture_output: bool = False
) -> subprocess.CompletedProcess[str]:
    """Runs `command`, and kills its process group on timeout or interruption.

    The timeout of `subprocess.run` would kill only gcloud, and leave its ssh processes running.

    Returns:
        The completed process. After a timeout its return code is nonzero, and any captured output
        is partial.
    """
    pipe = subprocess.PIPE if capture_output else None
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout_seconds)
            return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
        except subprocess.TimeoutExpired as timeout:
            summary = shell.join(command[:6])
            print(f"launch: timed out after {timeout_seconds} s: {summary}", file=sys.stderr)
            stdout, stderr = (os.fsdecode(data or b"") for data in (timeout.stdout, timeout.stderr))
            return subprocess.CompletedProcess(command, -signal.SIGKILL, stdout, stderr)
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
