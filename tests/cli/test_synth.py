import json


def test_synth_writes_labelled_records_once(s4jax, data, tmp_path):
    command = ["synth", f"--out={tmp_path}/out", f"--backgrounds={data}/pool"]
    assert "1 or more" in s4jax(*command, "--count=0", status=2)
    assert "no such file" in s4jax(*command, "--count=2", f"--fonts={tmp_path}/absent", status=2)
    assert s4jax(*command, "--count=2") == s4jax(*command, "--count=2")
    summary = json.loads(s4jax("inspect", tmp_path / "out", "--json"))
    assert (summary["images"], list(summary["classes"])) == (2, ["text"])
    assert summary["objects"] > 10
    assert "count was 2 and is now 3" in s4jax(*command, "--count=3", status=2)
