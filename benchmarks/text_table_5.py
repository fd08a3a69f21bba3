"""The text paper's Table V: from synthetic text to ICDAR 2015, by way of unlabelled stills.

    python -m benchmarks.text_table_5 DATA WORKDIR [--config=text] [--tune] [--rows NAME...]

DATA holds the records `synth`, `ic-pool`, `ic-val` and `ic-test`, which docs/results.md makes. Only
the ceiling sees the pool's labels. Once the teacher is trained, other rows can run side by side.
"""

import argparse
import json

from etils import epath

from benchmarks.ablation import Study
from benchmarks.arguments import parse_with_overrides
from s4jax.data.sources import open_data
from s4jax.models.model import Model
from s4jax.selftrain.student import for_round

_BUDGET = {"train.images": 4800, "student.length": 1 / 3}
_MINED = {
    "gen_loop": {"mining.miner": "gen_loop"},
    "base": {"mining.miner": "threshold"},
    "base_trans": {"mining.miner": "base_trans"},
    "gen_straight": {"mining.miner": "gen_straight"},
    "no_balance": {"mining.miner": "gen_loop", "mining.balance": False},
    "noisy": {
        "mining.miner": "gen_loop",
        "augment.colour": 0.7,
        "augment.scale": (0.6, 1.6),
        "augment.rotation": 15,
        "train.pseudo_share": 0.75,
    },
}
_PAPER = {"mining.balance": True, "student.blend": 0}
_ROWS = ["teacher", "control", "ceiling", *_MINED, "round_2", "default"]


def measure(
    data: epath.Path,
    workdir: epath.Path,
    config: str,
    overrides: dict,
    rows: list[str],
    score: bool,
) -> dict:
    synth, true_pool, val, test = (
        open_data(data / name) for name in ("synth", "ic-pool", "ic-val", "ic-test")
    )
    pool = open_data(data / "ic-pool", unlabelled=True)
    study = Study(config, _BUDGET | overrides, synth, pool, val, test, workdir)

    def model(row: str) -> Model:
        match row:
            case "teacher":
                return study.teacher
            case "control":
                return study.control()
            case "ceiling":
                return study.ceiling(true_pool, changes=_PAPER)
            case "default":
                return study.student(row, {})
            case "round_2":
                reseeded = {"train.seed": for_round(study.config(), 2).train.seed}
                return study.student(
                    row, _PAPER | _MINED["gen_loop"] | reseeded, teacher=model("gen_loop")
                )
        return study.student(row, _PAPER | _MINED[row])

    baselines = "teacher", "control", "base", "gen_loop"
    return study.table({row: model(row) for row in rows}, baselines, score)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=epath.Path)
    parser.add_argument("workdir", type=epath.Path)
    parser.add_argument("--config", default="text_resnet18", help="fields can be overridden too")
    parser.add_argument("--rows", nargs="*", choices=_ROWS, default=_ROWS)
    parser.add_argument(
        "--tune", dest="score", action="store_false", help="give validation scores, and no test"
    )
    given, overrides = parse_with_overrides(parser)
    print(json.dumps(measure(**vars(given), overrides=overrides), indent=2))
