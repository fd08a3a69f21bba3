"""The S4OD paper's Table 5, and our default beside it, on voc07-small.

    python -m benchmarks.s4od_table_5 DATA WORKDIR [--config=PRESET] [--tune] [--rows NAME...]

DATA holds the records `labelled`, `pool`, `val` and `test`, which docs/results.md makes.
Only the ceiling sees the pool's labels. Once the teacher is trained, rows can run side by side.
"""

import argparse
import json

from etils import epath

from benchmarks.ablation import Study
from benchmarks.arguments import parse_with_overrides
from s4jax.data.sources import open_data
from s4jax.models.model import Model
from s4jax.training.blend import best_blend

_LAST = {"train.validations": 1}  # A row is its student's last step, not the best of several.
_RESEEDED = _LAST | {"train.seed": 2}
_METHODS = ["sod", "csd", "csd_selective", "s2od", "s4od"]
_ROWS = ["teacher", "control", "ceiling", *_METHODS, "default", "blended_control"]
_ROWS += ["control_2", "default_2"]


def study(data: epath.Path, workdir: epath.Path, preset: str, overrides: dict) -> Study:
    labelled, val, test = (open_data(data / name) for name in ("labelled", "val", "test"))
    pool = open_data(data / "pool", unlabelled=True)
    return Study(preset, overrides, labelled, pool, val, test, workdir)


def measure(
    data: epath.Path,
    workdir: epath.Path,
    config: str,
    overrides: dict,
    rows: list[str],
    score: bool,
) -> dict:
    voc = study(data, workdir, config, overrides)

    def model(row: str) -> Model:
        changes = _RESEEDED if row.endswith("_2") else _LAST
        match row.removesuffix("_2"):
            case "teacher":
                return voc.teacher
            case "control":
                return voc.control(row, changes)
            case "blended_control":
                control = model(row.removeprefix("blended_"))
                return best_blend(control, voc.teacher, voc.val, voc.config())
            case "ceiling":
                return voc.ceiling(open_data(data / "pool"), row, changes | {"student.blend": 0})
        return voc.student(row, changes, method=row if row in _METHODS else "")

    return voc.table({row: model(row) for row in rows}, ("teacher", "control", "s4od"), score)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=epath.Path)
    parser.add_argument("workdir", type=epath.Path)
    parser.add_argument("--config", default="objects_small", help="fields can be overridden too")
    parser.add_argument("--rows", nargs="*", choices=_ROWS, default=_ROWS)
    parser.add_argument(
        "--tune", dest="score", action="store_false", help="give validation scores, and no test"
    )
    given, overrides = parse_with_overrides(parser)
    print(json.dumps(measure(**vars(given), overrides=overrides), indent=2))
