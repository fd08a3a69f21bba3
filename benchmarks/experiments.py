"""The named experiments: what follows `python -m`, with the data sets that they need.

In a command, `{data}` is the folder of data sets and `{run}` the experiment's own.
"""

from typing import NamedTuple

_VOC = "import {source}/voc07-small --classes=car,chair,dog"
_ICDAR = "import {source}/icdar2015"

DATA = {
    "sample": ["import {source}/formats/coco-masks"],
    **{split: [f"{_VOC} --split={split}"] for split in ("labelled", "pool", "val", "test")},
    "ic-train": [f"{_ICDAR} --split=train --rows=:900"],
    "ic-pool": [f"{_ICDAR} --split=train --rows=:300"],
    "ic-val": [f"{_ICDAR} --split=train --rows=900:"],
    "ic-test": [f"{_ICDAR} --split=test"],
    "synth": [
        "import {source}/voc07-small --only_with=chair,dog --unlabelled",
        "synth --count=1000 --backgrounds={previous} --fonts=/usr/share/fonts",
    ],
}
"""The `s4jax` commands that make each, from the folder that docs/development.md describes."""


class Experiment(NamedTuple):
    data: tuple[str, ...]
    commands: list[str]
    precedes_speed_rows: bool = False


def _icdar(config: str) -> Experiment:
    data = "--labelled={data}/ic-train --val={data}/ic-val"
    commands = [
        f"s4jax train --config={config} {data} --workdir={{run}}",
        "s4jax evaluate --model={run}/model --data={data}/ic-test --json",
    ]
    return Experiment(("ic-train", "ic-val", "ic-test"), commands)


def _voc(config: str) -> Experiment:
    data = "--labelled={data}/labelled --pool={data}/pool --val={data}/val"
    test = "s4jax evaluate --data={data}/test --metric=voc07 --json"
    commands = [
        f"s4jax selftrain --config={config} {data} --workdir={{run}}",
        f"{test} --model={{run}}/teacher/model",
        f"{test} --model={{run}}/model --baseline={{run}}/teacher/model",
    ]
    return Experiment(("labelled", "pool", "val", "test"), commands, precedes_speed_rows=True)


def _voc_study(config: str) -> Experiment:
    """The pool's share of the gain, then S4OD and SOD, then a distilled ResNet-18."""
    table = f"benchmarks.s4od_table_5 {{data}} {{run}}/table --config={config} --rows"
    data = "--labelled={data}/labelled --pool={data}/pool --val={data}/val"
    teacher = "--teacher={run}/table/default/student/model"
    commands = [
        f"{table} teacher default control ceiling",
        f"s4jax selftrain --config=objects_resnet18 {teacher} {data} --workdir={{run}}/distilled",
        "s4jax evaluate --data={data}/test --json --model={run}/distilled/model",
        f"{table} teacher default control ceiling sod s4od default_2 control_2",
    ]
    return Experiment(("labelled", "pool", "val", "test"), commands)


def _table_5(config: str) -> Experiment:
    """The rows that matter most come first, in case the time runs out."""
    table = f"benchmarks.text_table_5 {{data}} {{run}} --config={config} --rows teacher control"
    first = f"{table} ceiling gen_loop default"
    commands = [first, f"{first} base base_trans gen_straight"]
    return Experiment(("synth", "ic-pool", "ic-val", "ic-test"), commands)


EXPERIMENTS = {
    "icdar": _icdar("text --config.train.images=32000"),
    "icdar_small": _icdar("text_small"),
    "table_5": _table_5("text_resnet50 --config.train.images=16000 --config.train.validations=1"),
    "voc": _voc("objects"),
    "voc_small": _voc("objects_small"),
    "voc_study": _voc_study("objects_small"),
}
