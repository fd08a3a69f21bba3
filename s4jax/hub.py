"""Downloads pretrained weights from the Hugging Face Hub."""

import huggingface_hub
from etils import epath
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from huggingface_hub.utils import httpx

from s4jax.errors import InputError, TransientError, is_retryable_status

_WEIGHTS_FILE = "model.safetensors"


def download_weights(repository: str) -> epath.Path:
    """Returns the local path of `repository`'s model.safetensors, downloading it unless cached.

    Raises:
        InputError: The repository or file does not exist, access is denied, the machine is
            offline, or the cache directory is not writable.
        TransientError: The Hub returned 429 or 5xx, a request timed out, or the transfer broke.
    """
    try:
        return epath.Path(huggingface_hub.hf_hub_download(repository, _WEIGHTS_FILE))
    except (OSError, RuntimeError, ValueError, httpx.HTTPError) as error:
        # LocalEntryNotFoundError wraps every failure of the initial metadata request.
        is_metadata_error = isinstance(error, LocalEntryNotFoundError)
        cause = (error.__cause__ or error) if is_metadata_error else error
        error_type = TransientError if _is_retryable(cause, is_metadata_error) else InputError
        raise error_type(
            f"Cannot download {_WEIGHTS_FILE} from the Hugging Face repository {repository!r}. "
            "config.train.backbone may name a local .safetensors file instead. "
            f"Cause: {type(cause).__name__}: {str(cause).strip()}"
        ) from error


def _is_retryable(error: BaseException, is_metadata_error: bool) -> bool:
    if isinstance(error, HfHubHTTPError):
        return is_retryable_status(error.response.status_code)
    if isinstance(error, httpx.ProxyError | httpx.UnsupportedProtocol):
        return False
    if is_metadata_error:
        # If even the first request cannot connect, the machine is offline.
        return isinstance(error, httpx.TransportError) and not isinstance(error, httpx.ConnectError)
    if isinstance(error, OSError) and not isinstance(error, ConnectionError | TimeoutError):
        # A size mismatch is a plain OSError. Local disk errors have an errno or a subclass.
        return type(error) is OSError and error.errno is None
    # hf_xet raises ConnectionError, TimeoutError or RuntimeError for a failed transfer.
    return not isinstance(error, ValueError)
