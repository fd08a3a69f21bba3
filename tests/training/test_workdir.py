import pytest
from etils import epath

from s4jax.errors import InputError
from s4jax.training.workdir import claimed


def claim(workdir, job):
    with claimed(workdir, job):
        pass


def test_a_job_may_be_corrected_until_it_has_saved_something(tmp_path):
    workdir = epath.Path(tmp_path)
    claim(workdir, {"batch": 64})
    claim(workdir / "teacher", {"batch": 64})
    claim(workdir, {"batch": 8})
    (workdir / "teacher/model.json").touch()
    claim(workdir, {"batch": 8, "config": {"newer_setting": 1}})
    with pytest.raises(InputError, match="pool was None"):
        claim(workdir, {"batch": 8, "pool": "of another command"})
    with pytest.raises(InputError, match="batch was 8 and is now 4"):
        claim(workdir, {"batch": 4})


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="other files"):
        claim(epath.Path(tmp_path), {})


def test_what_a_killed_job_was_writing_is_removed(tmp_path):
    partial = tmp_path / f"checkpoints/.step-1.{'0a' * 16}.s4jax"
    partial.parent.mkdir()
    partial.touch()
    (tmp_path / ".gitkeep").touch()
    claim(epath.Path(tmp_path), {})
    assert {path.name for path in tmp_path.rglob("*")} == {"checkpoints", ".gitkeep", "job.json"}
