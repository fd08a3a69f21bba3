import contextlib

from etils import epath
from hypothesis import given
from hypothesis import strategies as st

from s4jax.data import tfrecord
from s4jax.errors import InputError
from tests.data.damage import damaged

PAYLOADS = [b"first", b"", b"third"]


def test_any_payloads_come_back(tmp_path):
    path = epath.Path(tmp_path / "some.tfrecord")

    @given(st.lists(st.binary()))
    def check(payloads):
        path.write_bytes(b"".join(map(tfrecord.frame, payloads)))
        scanned = list(tfrecord.scan(path))
        assert [payload for _, payload in scanned] == payloads
        assert [tfrecord.read_at(path, offset) for offset, _ in scanned] == payloads

    check()


def test_damage_never_gives_other_payloads(tmp_path):
    path = epath.Path(tmp_path / "some.tfrecord")

    @given(damaged(b"".join(map(tfrecord.frame, PAYLOADS))))
    def check(content):
        path.write_bytes(content)
        with contextlib.suppress(InputError):
            for number, (_, payload) in enumerate(tfrecord.scan(path)):
                assert payload == PAYLOADS[number]

    check()
