import pytest

from s4jax.cli.main import run
from s4jax.data import records
from s4jax.inference import limits
from tests import toy


@pytest.fixture
def s4jax(capsys):
    """Runs a command. Gives its output or, where it must fail, its error message."""

    def command(*arguments, status=0):
        capsys.readouterr()
        assert run([str(each) for each in arguments]) == status, capsys.readouterr().err
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return command


@pytest.fixture(scope="module")
def fixed_limits():
    """A barely trained model fills any detection limit, and each higher one needs a compilation."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "is_near_limits", lambda *_: False)
        yield


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name, count in {"labelled": 24, "pool": 10, "val": 12}.items():
        shapes = toy.shapes(name, count)
        records.write(folder / name, shapes, shapes.classes, (5, 7, 90))
    return folder
