"""A Cloud TPU slice, asked for as a queued resource, and the gcloud commands that act on it."""

import dataclasses
import json
import sys
from collections.abc import Sequence

from launch.subprocesses import run_with_timeout

ABSENT, ACTIVE = "ABSENT", "ACTIVE"
WITHDRAWN = "WITHDRAWN"
"""Not a state of Google's: suspended because a person deleted the machines."""

# Without these, ssh waits indefinitely for a worker that was preempted during a connection.
_SSH_OPTIONS = ("-oConnectTimeout=20", "-oServerAliveInterval=15", "-oServerAliveCountMax=4")


@dataclasses.dataclass(frozen=True)
class Slice:
    name: str
    zone: str
    project: str | None
    ssh_flags: Sequence[str]

    def create(self, flags: Sequence[str]) -> list[str]:
        node = f"--node-id={self.name}"
        return self._gcloud("queued-resources", "create", self.name, node, *flags)

    def delete(self) -> list[str]:
        return self._gcloud("queued-resources", "delete", self.name, "--force")

    def list_all(self) -> list[str]:
        # `describe` fails alike for a slice that is absent and for a network that is.
        return self._gcloud("queued-resources", "list", "--format=json")

    def copy(self, file: str) -> list[str]:
        flags = *self.ssh_flags, *(f"--scp-flag={option}" for option in _SSH_OPTIONS)
        return self._gcloud("tpu-vm", "scp", file, f"{self.name}:", "--worker=all", *flags)

    def ssh(self, script: str, worker: str = "all") -> list[str]:
        timeout_flags = (f"--ssh-flag={option}" for option in _SSH_OPTIONS)
        flags = f"--worker={worker}", *self.ssh_flags, *timeout_flags, f"--command={script}"
        return self._gcloud("tpu-vm", "ssh", self.name, *flags)

    def state(self, timeout_seconds: int) -> str:
        listing = run_with_timeout(self.list_all(), timeout_seconds, capture_output=True)
        sys.stderr.write(listing.stderr)
        listing.check_returncode()
        for resource in json.loads(listing.stdout):
            if resource["name"].endswith(f"/{self.name}"):
                state, initiator = map(resource["state"].get, ("state", "stateInitiator"))
                is_suspended = state in ("SUSPENDING", "SUSPENDED")
                return WITHDRAWN if is_suspended and initiator == "USER" else state
        return ABSENT

    def _gcloud(self, *words: str) -> list[str]:
        project = [f"--project={self.project}"] if self.project else []
        return ["gcloud", "compute", "tpus", *words, f"--zone={self.zone}", *project, "--quiet"]
