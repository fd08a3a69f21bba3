"""The command line: an engine, its options and, after `--`, the s4jax command."""

import argparse
import subprocess
import sys
from collections.abc import Sequence

from launch import kubernetes, local, options, slurm, tpu
from launch.job import Job, LaunchError
from launch.statuses import BAD_INPUT, INTERRUPTED

ENGINES = {"local": local, "slurm": slurm, "kubernetes": kubernetes, "tpu": tpu}


def run(arguments: Sequence[str]) -> int:
    """Runs one command line, and gives its exit status."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    given = _parser().parse_args(arguments[:end])
    job = Job(tuple(arguments[end + 1 :]), dict(given.env), given.retries)
    try:
        return ENGINES[given.engine].launch(job, given)
    except (LaunchError, OSError, subprocess.CalledProcessError) as error:
        print(f"launch: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m launch", "%(prog)s ENGINE [OPTIONS] -- COMMAND [FLAGS]", allow_abbrev=False
    )
    engines = parser.add_subparsers(dest="engine", required=True, prog=parser.prog)
    for name, engine in ENGINES.items():
        summary = (engine.__doc__ or "").partition("\n")[0]
        usage = "%(prog)s [OPTIONS] -- COMMAND [FLAGS]"
        own = engines.add_parser(
            name, help=summary, description=summary, usage=usage, allow_abbrev=False
        )
        options.add_shared(own)
        engine.add_options(own)
    return parser
