"""Simulates a job that is stopped at a chosen file."""

import contextlib
from unittest import mock

import pytest

from s4jax import files
from s4jax.errors import Preempted


@contextlib.contextmanager
def interrupt_publishing(interrupted_path):
    """Expects the block to publish `interrupted_path`, and raises `Preempted` just before."""
    publishing = files.publishing

    def open_or_interrupt(path):
        if str(path) == str(interrupted_path):
            raise Preempted
        return publishing(path)

    with mock.patch.object(files, "publishing", open_or_interrupt), pytest.raises(Preempted):
        yield
