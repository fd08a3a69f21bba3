import contextlib

import pytest

from s4jax import files, lease
from s4jax.errors import Preempted
from s4jax.lease import Lease


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(lease, "_BEAT", 0.02)
    monkeypatch.setattr(lease, "_silent", set())


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_second_job_gives_way_until_the_first_has_ended(anywhere, is_remote):
    first = Lease(anywhere)
    with first.held():
        if is_remote:
            lease._witness(first.path).unlink()
        with pytest.raises(Preempted, match="in use by process"), Lease(anywhere).held():
            pass
        first.confirm()
    with Lease(anywhere).held():
        pass
    assert files.names(anywhere) == []


def test_a_silent_job_loses_its_folder_and_learns_of_it(anywhere, monkeypatch):
    monkeypatch.setattr(lease, "_SILENCE", 0.1)
    frozen = Lease(anywhere)
    monkeypatch.setattr(frozen, "_beat", lambda: None)
    with frozen.held():
        lease._witness(frozen.path).unlink()
        with Lease(anywhere).held(), pytest.raises(Preempted, match="taken"):
            frozen.confirm()


def test_a_job_that_died_on_this_machine_is_not_waited_for(anywhere, caplog):
    dead = Lease(anywhere)
    files.publish(dead.path, b"process 1 on this machine\n7\n")
    lease._witness(dead.path).touch()
    with Lease(anywhere).held():
        assert not dead.path.exists()
    assert "Waiting" not in caplog.text


@pytest.mark.parametrize(
    ("first_scope", "second_scope", "conflicts"),
    [("_a", "_b", False), ("_a", "_a", True), ("_a", "", True), ("", "_a", True)],
)
def test_only_overlapping_scopes_conflict(anywhere, first_scope, second_scope, conflicts):
    expectation = pytest.raises(lease.LeaseConflict) if conflicts else contextlib.nullcontext()
    with Lease(anywhere, first_scope).held(), expectation, Lease(anywhere, second_scope).held():
        assert len(files.names(anywhere)) >= 2


def test_a_users_file_with_the_lease_prefix_is_kept(anywhere, monkeypatch):
    monkeypatch.setattr(lease, "_SILENCE", 0.1)
    files.publish(anywhere / ".lease-agreement.txt", b"terms")
    with Lease(anywhere).held():
        pass
    assert files.names(anywhere) == [".lease-agreement.txt"]
