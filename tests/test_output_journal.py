import pytest
from etils import epath

from s4jax import files
from s4jax.errors import InputError, Preempted
from s4jax.output_journal import open_output_directory


def write_files(directory, names, error=None):
    with open_output_directory(directory) as output_directory:
        for name in names:
            output_directory.write_file(name, b"output")
        if error:
            raise error


def list_files(directory):
    paths = files.walk_files(directory, include_hidden=True)
    return [str(path.relative_to(directory)) for path in paths]


def test_an_interrupted_runs_files_are_replaced_and_a_completed_runs_are_not(anywhere):
    with pytest.raises(Preempted):
        write_files(anywhere, ["stale/a", "caf\udce9"], Preempted)
    write_files(anywhere, ["b"])
    assert list_files(anywhere) == ["b"]
    with pytest.raises(InputError, match="not empty"):
        write_files(anywhere, ["b"])


@pytest.mark.parametrize("user_name", ["drawings/a", "drawings/added"])
def test_a_file_edited_or_added_after_an_interruption_is_kept(anywhere, user_name):
    with pytest.raises(Preempted):
        write_files(anywhere, ["drawings/a", "drawings/b"], Preempted)
    files.publish(anywhere / user_name, b"user content")
    names = list_files(anywhere)
    with pytest.raises(InputError, match=user_name):
        write_files(anywhere, ["drawings/a"])
    assert list_files(anywhere) == names
    assert (anywhere / user_name).read_bytes() == b"user content"


def test_a_hidden_file_is_not_overwritten(anywhere):
    files.publish(anywhere / "drawings/.a", b"user content")
    with pytest.raises(InputError, match=r"\.a exists"):
        write_files(anywhere, ["drawings/.a"])


def test_a_link_to_a_users_directory_is_rejected(tmp_path):
    files.publish(epath.Path(tmp_path, "photos/a"), b"user content")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/drawings").symlink_to(tmp_path / "photos")
    with pytest.raises(InputError, match="such as drawings"):
        write_files(epath.Path(tmp_path, "out"), ["drawings/b"])
