"""The text paper's Table I, on the demo's generated videos.

python -m benchmarks.text_table_1 WORKDIR [--seed=N] [--rows NAME...]
"""

import argparse
import dataclasses
import json
import pathlib

from etils import epath

from s4jax import process

_MINED = {
    "video": {"tracking.matching": "first_come"},
    "tmm": {},
    "balance": {"mining.balance": True},
}


def measure(folder: pathlib.Path, seed: int, rows: list[str]) -> dict:
    from benchmarks.ablation import Study
    from s4jax import config
    from s4jax.selftrain import demo

    overrides = {"train.seed": seed}
    data = demo.generate(config.load("demo", overrides), folder / "data")
    study = Study(
        "demo", overrides, data.labelled, data.pool, data.val, data.test, epath.Path(folder)
    )
    on_source = dataclasses.replace(study, test=data.source_test)
    table = {
        "teacher on its source": on_source.score("source", study.teacher, {}),
        "teacher": study.score("teacher", study.teacher, {}),
    }
    baselines = {"teacher": study.teacher}
    for name in rows:
        model = study.control() if name == "control" else study.student(name, _MINED[name])
        table[name] = study.score(name, model, baselines)
        baselines[name] = model
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir", type=pathlib.Path)
    parser.add_argument("--seed", type=int, default=0)
    names = ["control", *_MINED]
    parser.add_argument("--rows", nargs="*", choices=names, default=names)
    given = parser.parse_args()
    process.tune()
    print(json.dumps(measure(given.workdir, given.seed, given.rows), indent=2))
