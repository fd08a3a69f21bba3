"""Stand-ins for s4jax and for the engines' programs."""

import os
import pathlib

import pytest

CHECKOUT = pathlib.Path(__file__).parents[2]

# Records its arguments, then acts out the next line of its plan: a status, or `wait` for SIGTERM.
_S4JAX = r"""#!/bin/bash
index=${WORKER:-0}
for word; do [[ $word =~ ^--(host|shard)=([0-9]+)/ ]] && index=${BASH_REMATCH[2]}; done
cd "$STAND_IN"
attempt=1
while [[ -e call-$index-$attempt ]]; do ((attempt++)); done
trap 'echo "host $index saved"; kill $!; exit 75' TERM
plan=$(sed -n "${attempt}p" "plan-$index" 2>/dev/null)
[[ $plan == wait ]] && { sleep 600 & }
echo "host $index, attempt $attempt"
printf '%s\0' "$NOTE" "$@" >"new-$index" && mv "new-$index" "call-$index-$attempt"
[[ $plan == wait ]] && wait
eval "${plan/#[0-9]*/exit $plan}"
"""


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        self.python = self.program("s4jax-python", _S4JAX)

    def program(self, name, text):
        path = self.folder / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def plan(self, *hosts):
        for index, attempts in enumerate(hosts):
            (self.folder / f"plan-{index}").write_text("".join(f"{each}\n" for each in attempts))

    def calls(self, index):
        """For each attempt, the variable NOTE and then the interpreter's arguments."""
        files = sorted(self.folder.glob(f"call-{index}-*"))
        return [os.fsdecode(file.read_bytes()).split("\0")[:-1] for file in files]


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    made = StandIn(tmp_path)
    for name in ("gcloud", "kubectl", "sbatch"):  # No test may reach a real service.
        made.program(name, "#!/bin/sh\nexit 1\n")
    monkeypatch.setenv("STAND_IN", str(tmp_path))
    monkeypatch.setenv("PATH", f"{made.python.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    monkeypatch.chdir(tmp_path)
    return made


@pytest.fixture
def awkward():
    """Arguments that some layer would like to change."""
    return [
        '--config.name=it\'s "a"  b\\n\\',
        "$(touch ran) `touch ran` $HOME ${HOME} $$ $(JOB_COMPLETION_INDEX) $$(NOTE) $",
        "one\ntwo\r\n#SBATCH --nodes=9\n#PBS -l nodes=9\n\t'\\ $(touch ran)\x1bf\n",
        "naïve 文字 🙂\u2028\x85",
        *["", ":", "--", "*", "~", "!!", "; exit 0 &", "%j @@flags {a,b}", "n", "1e-3", "null"],
    ]
