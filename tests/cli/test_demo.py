"""The demo in miniature: it is also self-training from video, with a fine-tuned student."""

import pytest

from s4jax.data import records
from s4jax.mining.hard_examples import is_hard
from s4jax.models.model import load
from s4jax.selftrain import demo


@pytest.mark.usefixtures("fixed_limits")
def test_the_demo_trains_a_student_on_hard_examples_from_video(s4jax, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_COUNTS", dict.fromkeys(demo._COUNTS, 8) | {"videos": 2})
    settings = tiny | {"student.length": 1, "student.fine_tuning": 1, "mining.positive_score": 0.06}
    flags = [f"--config.{name}={value}" for name, value in settings.items()]
    report = s4jax("demo", f"--workdir={tmp_path}", *flags)
    assert "over the baseline" in report

    mined = list(records.read(tmp_path / "run/round-1/pseudo"))
    assert {example.source.file for example in mined} == {"clip-0.mp4", "clip-1.mp4"}
    assert all(is_hard(example.objects).any() for example in mined)
    stages = ("teacher", "round-1/pre-training", "round-1/student")
    assert len({load(tmp_path / "run" / stage / "model").fingerprint for stage in stages}) == 3
    assert s4jax("demo", f"--workdir={tmp_path}", *flags) == report
