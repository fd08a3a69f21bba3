"""What a whole command costs, from its start to its exit."""

import os
import pathlib
import subprocess
import sys
import time


def cost(folder: pathlib.Path, *arguments: str) -> dict[str, float]:
    """Runs Python in `folder`. A child's peak starts at its parent's size, so keep that small."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"This failed: python {' '.join(arguments)}")
    return {
        "s": round(time.perf_counter() - start, 2),
        "CPU s": round(usage.ru_utime + usage.ru_stime, 2),
        "peak MB": usage.ru_maxrss // 1024,
    }


def s4jax_cost(folder: pathlib.Path, command: str) -> dict[str, float]:
    return cost(folder, "-m", "s4jax", *command.split())
