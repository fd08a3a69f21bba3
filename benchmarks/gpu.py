"""Measurements on a GPU host that has no network and little time. See docs/performance.md.

    python benchmarks/gpu.py pack --source=DATA_FOLDER --part-size=60 --experiment=icdar
    python benchmarks/gpu.py run --minutes=9 --out=results --experiment=icdar

`run` needs only the standard library. It does each job in a process of its own, records it in
OUT/results.json, and when called again goes on from where it stopped.
"""

import argparse
import json
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

ROOT = pathlib.Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks import experiments, kit  # noqa: E402

_GRACE = 30  # Seconds that a job has to save its checkpoint.
_TRY_AGAIN = 75

_SPEED = "--config.model.masks=True --config.train.steps=300 --config.mining.miner=threshold"
"""Mask R-CNN R50-FPN at 800x1344, trained on the sample until it finds things there."""

_MEASUREMENTS = {
    "training": "speed --turns=3 --rows train",
    "inference": "speed --turns=3 --rows inference latency mine",
    "parity": "parity",
    "operations": "operations",
    "compiled peer": "speed --turns=3 --rows train inference --batch-sizes 16 --compiled",
}

_TOY = (
    "--config.needs_accelerator=False --config.model.fpn_channels=16 "
    "--config.model.box_head_width=32 --config.model.mask_channels=8 --config.model.mask_layers=1 "
    "--config.model.short_side=64 --config.model.long_side=64 --config.augment.canvas=64,64 "
    "--config.model.proposals=50 --config.model.min_score=0.01 --config.loss.rois=16 "
    "--config.train.frozen_stages=5 --config.train.batch_size=2 "
    "--config.train.steps=20 "
    "--config.train.validations=1 --config.mining.positive_score=0.01 "
    "--config.mining.chances=0,0"
)


def jobs(home: pathlib.Path, names: list[str], manifest: dict) -> Iterator[tuple[str, list[str]]]:
    """Each job's name, and what follows `python -m`."""
    toy = manifest["toy"]

    def command(text: str, run: str) -> list[str]:
        words = shlex.split(text)
        if preset := kit.find_preset(text):
            words += shlex.split(_TOY) if toy else []
            backbone = manifest["backbones"][preset]
            words.append(f"--config.train.backbone={{home}}/{backbone}.safetensors")
        return [x.format(home=home, data=home / "data", run=home / "runs" / run) for x in words]

    def list_experiment_jobs(is_early: bool) -> Iterator[tuple[str, list[str]]]:
        for name in names:
            experiment = experiments.EXPERIMENTS[name]
            if experiment.precedes_speed_rows == is_early:
                for number, line in enumerate(experiment.commands, 1):
                    yield f"{name} {number}", command(line, name)

    yield from list_experiment_jobs(is_early=True)
    config = f"--config={kit.SPEED_PRESETS[toy]} {_SPEED}"
    train = f"s4jax train {config} --labelled={{data}}/sample --workdir={{run}}"
    yield "sample model", command(train, "sample")
    inputs = f"{config} --model={{run}}/model --data={{data}}/sample"
    for name, module in _MEASUREMENTS.items():
        briefly = " --turns=1 --batch-sizes 2" if toy and module.startswith("speed") else ""
        if not (toy and "--compiled" in module):  # On a CPU that takes many minutes.
            yield name, command(f"benchmarks.{module}{briefly} {inputs}", "sample")
    yield from list_experiment_jobs(is_early=False)


def run(given: argparse.Namespace) -> int:
    deadline = time.monotonic() + 60 * given.minutes - _GRACE
    home, manifest = kit.receive(given.kit, given.home.resolve())
    ledger = home / "results.json"
    results = json.loads(ledger.read_text()) if ledger.exists() else {}
    given.out.mkdir(parents=True, exist_ok=True)

    def record() -> None:
        for path in (ledger, given.out / ledger.name):
            path.write_text(json.dumps(results, indent=2))

    record()
    wanted = dict(jobs(home, [] if manifest["missing"] else given.experiment, manifest))
    for name, command in wanted.items():
        if results.get(name, {}).get("status") != "done" and time.monotonic() < deadline:
            print(f"== {name}", flush=True)
            results[name] = _attempt(command, home, deadline)
            print(json.dumps(results[name])[:1500], flush=True)
            record()
    statuses = {results.get(name, {}).get("status", "out of time") for name in wanted}
    if given.experiment and manifest["missing"]:
        statuses.add(f"waiting for {', '.join(manifest['missing'])}")
    print("Status:", "; ".join(sorted(statuses)))
    return 1 if "failed" in statuses else 0 if statuses == {"done"} else _TRY_AGAIN


def _attempt(command: list[str], home: pathlib.Path, deadline: float) -> dict:
    """Runs a job. At the deadline it is asked to stop, which makes training save its state."""
    start = time.monotonic()
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{home / 'site'}"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    limit = ["timeout", f"--kill-after={_GRACE - 5}", f"{max(deadline - start, 1):.0f}"]
    job = subprocess.run([*limit, sys.executable, "-m", *command], env=environment, **pipes)
    late = time.monotonic() >= deadline - 1
    status = "done" if job.returncode == 0 else "out of time" if late else "failed"
    result = {"status": status, "seconds": round(time.monotonic() - start)}
    result["command"] = shlex.join(command)
    if status != "done":
        return result | {"output": job.stdout, "log": job.stderr[-3000:]}
    return result | {"output": json.loads(job.stdout) if job.stdout[:1] == "{" else job.stdout}


def pack(given: argparse.Namespace) -> int:
    if given.kit.exists():
        raise SystemExit(f"{given.kit} exists. Delete it or choose another --kit.")
    contents = kit.Contents(
        given.source, given.experiment, given.wheels, given.python, given.quality, given.toy
    )
    for part in kit.pack(given.kit, int(given.part_size * 2**20), contents):
        print(f"{part}: {part.stat().st_size / 2**20:.1f} MiB")
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    packing, running = commands.add_parser("pack"), commands.add_parser("run")
    for each, function in ((packing, pack), (running, run)):
        each.set_defaults(function=function)
        each.add_argument(
            "--kit", type=pathlib.Path, default=ROOT / "kit", help="the parts' folder"
        )
        each.add_argument(
            "--experiment", action="append", default=[], choices=experiments.EXPERIMENTS
        )
    packing.add_argument("--source", type=pathlib.Path, required=True, help="the real data sets")
    packing.add_argument("--part-size", type=float, default=60, help="in MiB")
    packing.add_argument("--wheels", nargs="*", default=kit.WHEELS, help="what the host lacks")
    packing.add_argument("--python", default="3.12", help="the host's version")
    packing.add_argument("--quality", type=int, default=85, help="of the recompressed JPEGs")
    packing.add_argument("--toy", action="store_true", help="a rehearsal that a CPU can run")
    running.add_argument("--minutes", type=float, required=True, help="it returns within these")
    running.add_argument("--out", type=pathlib.Path, required=True, help="gets results.json")
    home = pathlib.Path(tempfile.gettempdir(), "s4jax-kit")
    running.add_argument("--home", type=pathlib.Path, default=home, help="lasts between calls")
    given = parser.parse_args()
    sys.exit(given.function(given))


if __name__ == "__main__":
    main()
