import json
import subprocess
import sys

import pytest

from s4jax.cli.main import COMMANDS


def test_help_names_every_command_and_flag(s4jax):
    for name, command in COMMANDS.items():
        assert name in s4jax("--help")
        assert all(f"--{flag.name}" in s4jax(name, "--help") for flag in command.flags)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train --config=demo --workdir=x", "--labelled is missing"),
        ("train --config=demo --labeled=x", "Did you mean: labelled"),
        ("train --config=demo --config.train.step=1 --labelled=x --workdir=x", "train.steps"),
        ("train --config=demo --config.student.length=2 --labelled=x --workdir=x", "no effect"),
        ("inspect", "Expected DATA"),
        ("inspect nowhere", "nowhere"),
        ("import a --out=b --rows=5", "START:STOP"),
        ("evaluate --data=x", "either --model or --results"),
        ("evaluate --data=x --results=y --metric=f1", "coco"),
        ("evaluate --data=x --results=y --threshold=high", "neither"),
        ("predict --model=nowhere a.jpg --out=b", "model.json"),
        ("mine --config=demo --model=m --pool=p --out=o --shard=1", "I/N"),
    ],
)
def test_a_wrong_command_line_gets_a_message_and_writes_nothing(
    s4jax, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert message in s4jax(*arguments.split(), status=2)
    assert not list(tmp_path.iterdir())


def test_import_and_inspect(s4jax, data, tmp_path):
    s4jax(
        "import", data / "labelled", "--classes=square,disc", "--rows=:5", "--out", tmp_path / "d"
    )
    summary = json.loads(s4jax("inspect", tmp_path / "d", "--json", f"--html={tmp_path}/g.html"))
    assert (summary["images"], list(summary["classes"])) == (5, ["square", "disc"])
    assert (tmp_path / "g.html").read_text().count("<img") == 5


def test_inspect_holds_boxes_against_a_configs_anchors(s4jax, data):
    usual = json.loads(s4jax("inspect", data / "val", "--json"))["anchors"]
    assert list(usual["nearest_size"]) == ["32", "64", "128", "256", "512"]
    assert usual["misfits"]["too_small"] == 0
    shrunk = s4jax("inspect", data / "val", "--config=text", "--config.model.short_side=4")
    assert "100.0% are too small: lower model.anchor_sizes" in shrunk
    assert "no effect" in s4jax("inspect", data / "val", "--config.train.steps=5", status=2)


def test_inspecting_data_does_not_import_jax(data):
    script = (
        "import sys; from s4jax.cli.main import run; run(sys.argv[1:]); print('jax' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "inspect", str(data / "val")]
    assert subprocess.check_output(command, text=True).endswith("False\n")


def test_the_reference_scores(s4jax, real_data, tmp_path):
    coco = real_data / "scores/coco"
    flags = f"--results={coco}/detections.json", f"--data={coco}/ground_truth.json", "--json"
    assert json.loads(s4jax("evaluate", *flags))["ap"] == pytest.approx(0.503647, abs=1e-6)
    s4jax("import", real_data / "icdar2015", "--split=test", f"--out={tmp_path}")
    flags = f"--results={real_data}/scores/icdar2015-east", f"--data={tmp_path}", "--json"
    assert json.loads(s4jax("evaluate", *flags))["f"] == pytest.approx(0.8083, abs=5e-5)


def test_sigterm_is_heeded_even_in_the_midst_of_a_finaliser():
    program = """
import signal, time
from s4jax.cli import main

class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

main._overview = lambda: Doomed() and time.sleep(30)
main.main()
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 75
