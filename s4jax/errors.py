"""The errors that the command line prints without a traceback, and which of them are retryable."""

import re
import sys
from typing import Any

# gcsfs reports a failed batch delete as a plain OSError whose message is either the response's
# JSON error object or "bucket/key: status".
_GCSFS_DELETE_FAILURE = re.compile(r'\{\s*"code":\s*(\d{3})\b.*|[^/\s]+/.+: (\d{3})')
# JAX raises a plain RuntimeError for every backend that fails to initialize.
_JAX_BACKEND_FAILURE = "Unable to initialize backend"
_JAX_UNKNOWN_BACKEND = "is not in the list of known backends"

_CLOUD_ERROR_TYPES = (
    "aiohttp.ClientError",
    "gcsfs.retry.HttpError",
    "gcsfs.retry.NonRetryableError",
    "google.api_core.exceptions.GoogleAPIError",
    "google.auth.exceptions.GoogleAuthError",
)
_TRANSIENT_ERROR_TYPES = (
    "aiohttp.ClientError",
    "gcsfs.retry.ChecksumError",
    "google.api_core.exceptions.Aborted",
    "google.api_core.exceptions.Cancelled",
    "google.api_core.exceptions.RetryError",
    "google.auth.exceptions.TimeoutError",
    "google.auth.exceptions.TransportError",
    "requests.exceptions.RequestException",
)


class InputError(ValueError):
    """A file, flag or config value is unusable. The message names it, the place and the cause."""


class TransientError(Exception):
    """A remote service failed, and the same call may succeed later."""


class Preempted(BaseException):
    """The job must stop for now, and has saved its progress. The same command continues it.

    Like `KeyboardInterrupt` it can come from a signal, so `except Exception` lets it pass.
    """


def is_transient(error: BaseException) -> bool:
    """Whether `error` is a network, storage or accelerator failure that a retry may not meet."""
    if isinstance(error, InputError):  # A reader may have wrapped an I/O error.
        return _has_transient_cause(error)
    if _is_backend_failure(error):
        return _JAX_UNKNOWN_BACKEND not in str(error)
    if _is_instance(error, "google.auth.exceptions.RefreshError"):
        return getattr(error, "retryable", False) or _has_transient_cause(error)
    status = _get_http_status(error)
    if status == 401:
        # gcsfs reports both an expired token and a failed token refresh with this message.
        return "Invalid Credentials" in str(error)
    if status is not None and is_retryable_status(status):
        return True
    if _is_instance(error, "aiohttp.ClientResponseError"):
        return False
    is_builtin = isinstance(error, TransientError | ConnectionError | TimeoutError)
    return is_builtin or _is_instance(error, *_TRANSIENT_ERROR_TYPES)


def is_refusal(error: BaseException) -> bool:
    """Whether `error` is a permanent failure of the input, the disk, credentials or the setup."""
    is_known = (
        isinstance(error, InputError | OSError)
        or _is_instance(error, *_CLOUD_ERROR_TYPES)
        or _is_backend_failure(error)
    )
    return is_known and not is_transient(error)


def is_retryable_status(status: int) -> bool:
    """Whether an HTTP status is a timeout, a rate limit or a server error other than 501."""
    return status in (408, 429) or (status >= 500 and status != 501)


def _has_transient_cause(error: BaseException) -> bool:
    return error.__cause__ is not None and is_transient(error.__cause__)


def _is_backend_failure(error: BaseException) -> bool:
    return type(error) is RuntimeError and str(error).startswith(_JAX_BACKEND_FAILURE)


def _get_http_status(error: Any) -> int | None:
    """Returns the HTTP status of a Cloud Storage client's error, or None for any other error."""
    if _is_instance(error, "gcsfs.retry.HttpError"):
        return int(error.code or 500)  # A response without a status is a server error.
    if _is_instance(error, "google.api_core.exceptions.GoogleAPICallError"):
        return error.code
    if _is_instance(error, "aiohttp.ClientResponseError"):
        return error.status
    if type(error) is OSError and (match := _GCSFS_DELETE_FAILURE.fullmatch(str(error))):
        return int(match[1] or match[2])
    return None


def _is_instance(error: BaseException, *qualified_names: str) -> bool:
    """`isinstance` for optional libraries. One that was never imported has raised nothing."""
    names = (name.rpartition(".") for name in qualified_names)
    return any(
        isinstance(error, getattr(sys.modules.get(module_name), class_name, ()))
        for module_name, _, class_name in names
    )
