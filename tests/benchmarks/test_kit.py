"""The kit's packing and resuming, with one-line programs in place of its jobs."""

import argparse
import json
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import gpu, kit


@pytest.fixture
def pack(tmp_path, monkeypatch):
    def add_data(folder, name, contents):
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(np.random.default_rng(list(name.encode())).bytes(3000))

    monkeypatch.setattr(kit, "_add_data", add_data)
    monkeypatch.setattr(kit, "_add_backbone", lambda *_: None)

    def make(name, toy):
        contents = kit.Contents(tmp_path, ["icdar"], [], "3.12", 85, toy)
        return kit.pack(tmp_path / name, 4000, contents)

    return make


def test_parts_may_come_one_call_at_a_time_and_kits_do_not_mix(pack, tmp_path):
    parts, inbox = pack("toy", toy=True), tmp_path / "inbox"
    assert len(parts) > 2
    assert max(part.stat().st_size for part in parts) <= 4000
    inbox.mkdir()
    for number, part in enumerate(parts, 1):
        sent = part.rename(inbox / part.name)
        home, manifest = kit.receive(inbox, tmp_path / "homes")
        assert len(manifest["missing"]) == len(parts) - number
        assert (home / "sample").exists()
        sent.unlink()
    assert (home / "ic-test").stat().st_size == 3000
    other, manifest = kit.receive(pack("real", toy=False)[0].parent, tmp_path / "homes")
    assert (other != home, manifest["toy"]) == (True, False)


def test_a_second_run_repeats_only_what_was_not_done(pack, tmp_path, monkeypatch, capsys):
    answer = tmp_path / "answer.json"
    jobs = {"first": ["platform"], "second": ["json.tool", str(answer)]}
    monkeypatch.setattr(gpu, "jobs", lambda *_: jobs.items())
    folders = {"kit": pack("kit", toy=True)[0].parent, "home": tmp_path / "h", "out": tmp_path}
    given = argparse.Namespace(minutes=2, experiment=[], **folders)
    assert gpu.run(given) == 1
    assert "== first" in capsys.readouterr().out
    answer.write_text('{"ratio": 2}')
    assert gpu.run(given) == 0
    assert "== first" not in capsys.readouterr().out
    assert json.loads((tmp_path / "results.json").read_text())["second"]["output"] == {"ratio": 2}


def test_a_kit_unpacks_on_a_host_with_no_packages(pack, tmp_path):
    folders = f"--kit={pack('kit', toy=True)[0].parent}", f"--home={tmp_path}", f"--out={tmp_path}"
    command = [sys.executable, "-I", "-S", gpu.__file__, "run", "--minutes=0", *folders]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (75, "Status: out of time\n"), done.stderr
    assert list(tmp_path.glob("*/sample"))
