"""Exit statuses for the errors that JAX and the Cloud Storage clients raise."""

import json
import subprocess
import sys

import pytest

from s4jax.cli import main
from s4jax.errors import InputError

retry = pytest.importorskip("gcsfs.retry")
api_errors = pytest.importorskip("google.api_core.exceptions")
auth_errors = pytest.importorskip("google.auth.exceptions")


def chain_errors(error, cause):
    error.__cause__ = cause
    return error


def create_delete_error(status):
    """Builds the error of gcsfs's batch delete, whose message is the response's error object."""
    details = {"code": status, "message": "Failed", "errors": [{"reason": "backendError"}]}
    return OSError(json.dumps(details, indent=2).replace("\n", ""))


RETRYABLE_ERRORS = [
    retry.HttpError({"code": 503, "message": "Backend Error"}),
    retry.HttpError({"code": "429", "message": "Rate limit"}),
    retry.HttpError({"code": 401, "message": "Invalid Credentials"}),
    retry.ChecksumError("mismatch"),
    api_errors.ServiceUnavailable("unavailable"),
    api_errors.TooManyRequests("rate limit"),
    api_errors.DeadlineExceeded("deadline"),
    api_errors.Aborted("aborted"),
    api_errors.RetryError("timeout", api_errors.ServiceUnavailable("unavailable")),
    api_errors.Unauthenticated("Invalid Credentials"),
    auth_errors.TransportError("reset"),
    auth_errors.RefreshError("busy", retryable=True),
    chain_errors(auth_errors.RefreshError("no token"), auth_errors.TransportError("reset")),
    create_delete_error(503),
    OSError("bucket/run/step-1.safetensors: 503"),
    chain_errors(InputError("a.txt: cannot be read"), ConnectionResetError("reset")),
]
PERMANENT_ERRORS = [
    retry.HttpError({"code": 401, "message": "Anonymous caller"}),
    retry.NonRetryableError("incomplete credentials"),
    api_errors.PermissionDenied("denied"),
    api_errors.MethodNotImplemented("unsupported"),
    auth_errors.RefreshError("invalid_grant"),
    auth_errors.DefaultCredentialsError("no credentials"),
    create_delete_error(403),
    OSError("Forbidden: bucket/a\nobject: 503"),
    chain_errors(InputError("a.txt: cannot be read"), FileNotFoundError("a.txt")),
]


@pytest.fixture
def fail_with(s4jax, monkeypatch):
    def run_command(error, status):
        def raise_error():
            raise error

        monkeypatch.setattr(main, "_overview", raise_error)
        return s4jax("--help", status=status)

    return run_command


@pytest.mark.parametrize("error", RETRYABLE_ERRORS, ids=repr)
def test_transient_error_exits_75(fail_with, error):
    assert str(error) in fail_with(error, 75)


@pytest.mark.parametrize("error", PERMANENT_ERRORS, ids=repr)
def test_permanent_error_exits_2(fail_with, error):
    assert str(error) in fail_with(error, 2)


def test_failed_token_refresh_prints_its_cause(fail_with):
    error = retry.HttpError({"code": 401, "message": "Invalid Credentials"})
    assert "expired" in fail_with(chain_errors(error, auth_errors.RefreshError("expired")), 75)


def test_other_runtime_error_is_not_handled(fail_with):
    with pytest.raises(RuntimeError, match="a bug"):
        fail_with(RuntimeError("a bug"), 70)


def test_busy_backend_exits_75_and_unknown_backend_exits_2():
    program = """
from concurrent.futures import ThreadPoolExecutor
import jax
from jax.extend.backend import register_backend_factory
from s4jax.cli import main

def create_backend():
    raise jax.errors.JaxRuntimeError("ABORTED: The TPU is already in use")

register_backend_factory("busy", create_backend)
# Mining initializes the backend in a worker thread.
main._overview = lambda: ThreadPoolExecutor().submit(jax.devices).result()
for platform in ("busy", "misspelt"):
    jax.config.update("jax_platforms", platform)
    print(main.run(["--help"]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "75\n2\n"
