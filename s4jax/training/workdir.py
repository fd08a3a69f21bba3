"""A run's folder belongs to one job: the same job resumes in it, and any other is refused."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from etils import epath

from s4jax import files, hosts, outputs
from s4jax.config.loading import differences
from s4jax.errors import InputError
from s4jax.lease import Lease

FORMAT_VERSION = 1
JOB = "job.json"

# The value is nested because `differences` skips a nested key that an older job file lacks.
_SIGNATURE = {"s4jax_job": {"generator": "s4jax"}}


@contextlib.contextmanager
def claimed(workdir: epath.Path, job: Mapping[str, Any]) -> Iterator[Lease]:
    """`job` holds all that decides the result: settings, and the fingerprints of the inputs.

    A job that failed before it saved anything gives way, so its command can be corrected.
    """
    job = {"format_version": FORMAT_VERSION, **_SIGNATURE, **job}
    hosts.require_same(job)
    with leased(workdir) as lease:
        hosts.once(lambda: _claim(workdir, job))
        yield lease


@contextlib.contextmanager
def leased(folder: epath.Path) -> Iterator[Lease]:
    """The leader holds the lease, for all hosts."""
    hosts.require_shared(folder)
    lease = Lease(folder)
    with lease.held() if hosts.is_leader() else contextlib.nullcontext():
        yield lease


def _claim(workdir: epath.Path, job: Mapping[str, Any]) -> None:
    outputs.require_owned_file(workdir / JOB, _is_job_file)
    if not (workdir / JOB).exists():
        outputs.require_owned_directory(workdir, _is_job_file)
    if outputs.find_unowned_file(workdir, _is_job_file) is None:  # No work has been saved.
        files.write_json(workdir / JOB, job)
    changes = "".join(f"\n  {each}" for each in differences(files.read_json(workdir / JOB), job))
    if changes:
        raise InputError(f"{workdir} belongs to another job. Choose a new folder.{changes}")
    files.remove_partial(workdir)


def _is_job_file(path: epath.Path) -> bool:
    """A job file that predates `_SIGNATURE` is identified by its other keys."""
    return path.name == JOB and (
        outputs.has_json_keys(path, *_SIGNATURE)
        or outputs.has_json_keys(path, "format_version", "config", "labelled", "val")
    )
