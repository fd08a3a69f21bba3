"""Runs huggingface_hub against an in-process mock transport."""

import time

import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http, httpx

from s4jax import hub
from s4jax.errors import InputError, TransientError, is_refusal, is_transient

WEIGHTS = b"weights"
METADATA = {"X-Repo-Commit": "a" * 40, "ETag": '"etag"', "Content-Length": str(len(WEIGHTS))}


@pytest.fixture
def responses(tmp_path, monkeypatch):
    """Maps each HTTP method to the response or exception that the mock Hub produces."""
    by_method = {
        "HEAD": httpx.Response(200, headers=METADATA),
        "GET": httpx.Response(200, content=WEIGHTS),
    }

    def handle_request(request):
        if isinstance(response := by_method[request.method], Exception):
            raise response
        return response

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    huggingface_hub.set_client_factory(
        lambda: httpx.Client(
            transport=httpx.MockTransport(handle_request),
            event_hooks={"request": [_http.hf_request_event_hook]},
        )
    )
    yield by_method
    huggingface_hub.set_client_factory(_http.default_client_factory)


def test_downloaded_weights_are_available_offline(responses):
    assert hub.download_weights("owner/model").read_bytes() == WEIGHTS
    responses["HEAD"] = httpx.ConnectError("no route")
    assert hub.download_weights("owner/model").read_bytes() == WEIGHTS


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize(
    "failure",
    [
        httpx.Response(429),
        httpx.Response(503),
        httpx.ConnectTimeout("timeout"),
        httpx.ReadTimeout("timeout"),
        httpx.RemoteProtocolError("disconnected"),
    ],
    ids=repr,
)
def test_service_failure_is_transient(responses, method, failure):
    responses[method] = failure
    with pytest.raises(TransientError, match="owner/model") as raised:
        hub.download_weights("owner/model")
    assert is_transient(raised.value)


@pytest.mark.parametrize(
    "failure", [httpx.Response(200, content=WEIGHTS[:3]), httpx.ConnectError("reset")], ids=repr
)
def test_broken_download_is_transient(responses, failure):
    responses["GET"] = failure
    with pytest.raises(TransientError):
        hub.download_weights("owner/model")


def assert_input_error(repository="owner/model"):
    with pytest.raises(InputError, match=r"backbone may name a local \.safetensors") as raised:
        hub.download_weights(repository)
    assert is_refusal(raised.value)


@pytest.mark.parametrize(
    "failure",
    [
        httpx.Response(404, headers={"X-Error-Code": "EntryNotFound"}),
        httpx.Response(401, headers={"X-Error-Code": "RepoNotFound"}),
        httpx.Response(403),
        httpx.ConnectError("name resolution failed"),
    ],
    ids=repr,
)
def test_missing_file_or_network_is_an_input_error(responses, failure):
    responses["HEAD"] = failure
    assert_input_error()


def test_offline_mode_is_an_input_error(responses, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_input_error()


def test_invalid_repository_name_is_an_input_error(responses):
    assert_input_error("/weights/resnet.pth")


def test_unusable_cache_directory_is_an_input_error(responses, tmp_path):
    (tmp_path / "cache").touch()
    assert_input_error()
