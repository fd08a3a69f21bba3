"""One tiny self-training run, and every command that can use or repeat a part of it."""

import collections
import json
import re
import shutil
import signal

import numpy as np
import pytest

from s4jax.cli.main import run
from s4jax.data import pools, records
from s4jax.inference.predictor import Predictor
from s4jax.models import initial
from s4jax.models.model import load
from s4jax.selftrain import teacher as teachers
from s4jax.structures import State
from s4jax.training import curves
from s4jax.training.progress import Progress

pytestmark = pytest.mark.usefixtures("fixed_limits")


@pytest.fixture(scope="module")
def config(tiny):
    settings = tiny | {"train.steps": 40, "mining.positive_score": 0.06, "train.average": 0.1}
    settings |= {"metric": "voc07", "model.anchor_sizes": (16, 32, 64, 128, 256)}
    return ["--config=demo", *(f"--config.{key}={value}" for key, value in settings.items())]


@pytest.fixture(scope="module")
def labels(data):
    return [f"--labelled={data}/labelled", f"--val={data}/val"]


@pytest.fixture(scope="module")
def workdir(tmp_path_factory, config, data, labels):
    folder = tmp_path_factory.mktemp("run")
    assert run(["selftrain", *config, *labels, f"--pool={data}/pool", f"--workdir={folder}"]) == 0
    return folder


def test_selftrain_leaves_a_student_its_scores_and_the_mined_records(workdir):
    teacher, student = load(workdir / "teacher/model"), load(workdir / "round-1/student/model")
    outcome = json.loads((workdir / "scores.json").read_text())
    scores = {"teacher": teacher.card.headline, "round-1/student": student.card.headline}
    assert outcome["scores"] == scores
    assert outcome["best"] == max(scores, key=scores.get)
    assert (
        load(workdir / "model").fingerprint == load(workdir / outcome["best"] / "model").fingerprint
    )
    assert student.fingerprint != teacher.fingerprint
    assert len(records.read(workdir / "round-1/pseudo"))
    assert records.provenance(workdir / "round-1/pseudo")["teacher"] == teacher.fingerprint
    assert list((workdir / "teacher/tensorboard").glob("events.*"))


def test_the_same_command_again_trains_nothing_and_another_is_refused(
    s4jax, workdir, config, data, labels, monkeypatch, tmp_path
):
    monkeypatch.delattr(Progress, "record")
    command = ["selftrain", *config, *labels, f"--pool={data}/pool", f"--workdir={workdir}"]
    assert "<- model" in s4jax(*command)
    changed = s4jax(*command, "--config.model.width=8", status=2)
    assert "config.model.width was 4 and is now 8" in changed
    s4jax("import", data / "pool", "--classes=disc", f"--out={tmp_path}")
    assert "with the same --classes" in s4jax(*command, f"--labelled={tmp_path}", status=2)
    others = [each for each in command if not each.startswith(("--labelled", "--val"))]
    assert "labelled was" in s4jax(*others, f"--labelled={tmp_path}", status=2)
    assert "labelled was" in s4jax(*command, f"--labelled={data}/pool", status=2)


def test_a_preempted_stage_resumes_to_the_same_weights(
    s4jax, workdir, config, labels, tmp_path, monkeypatch
):
    record, steps = Progress.record, []

    def record_and_preempt(self, step, metrics):
        record(self, step, metrics)
        steps.append(step)
        if step == 27:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Progress, "record", record_and_preempt)
    command = ["train", *config, *labels, f"--workdir={tmp_path}"]
    assert "step 27 of 40" in s4jax(*command, status=75)
    monkeypatch.delattr(initial, "complete")  # Or anything else that it began from.
    s4jax(*command)
    assert steps == list(range(1, 41))
    assert load(tmp_path / "model").fingerprint == load(workdir / "teacher/model").fingerprint


def test_a_run_in_a_bucket_resumes_and_ends_as_one_on_a_disk(
    s4jax, workdir, config, data, bucket, monkeypatch
):
    for name in ("labelled", "val", "pool"):
        s4jax("import", data / name, f"--out={bucket}/{name}")
    inputs = (f"--{name}={bucket}/{name}" for name in ("labelled", "val", "pool"))
    teacher = bucket / "teacher"
    load(workdir / "teacher/model").save(teacher)
    command = ["selftrain", *config, *inputs, f"--teacher={teacher}", f"--workdir={bucket}/run"]
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "record", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert "step 1 of 20" in s4jax(*command, status=75)
    s4jax(*command)
    there, here = (load(run / "round-1/student/model") for run in (bucket / "run", workdir))
    assert there.fingerprint == here.fingerprint
    assert curves.read(bucket / "run/round-1/student")["train/loss"][-1][0] == 20
    assert "ap50" in s4jax("evaluate", f"--model={bucket}/run/model", f"--data={bucket}/val")


def test_a_given_teacher_gives_the_same_student(s4jax, workdir, config, data, labels, tmp_path):
    given = f"--pool={data}/pool", f"--teacher={workdir}/teacher/model", f"--workdir={tmp_path}"
    command = ["selftrain", *config, *labels, *given]
    s4jax(*command)
    first, again = (load(each / "round-1/student/model") for each in (workdir, tmp_path))
    assert first.fingerprint == again.fingerprint


def test_shards_mine_what_one_worker_does(s4jax, workdir, data, tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "PART_IMAGES", 3)
    teacher, pool = f"--model={workdir}/teacher/model", f"--pool={data}/pool"
    command = [
        "mine",
        "--config=demo",
        "--config.mining.positive_score=0.06",
        teacher,
        pool,
        f"--out={tmp_path}",
    ]
    assert "no effect" in s4jax(*command, "--config.model.short_side=99", status=2)
    assert "others are not" in s4jax(*command, "--shard=1/2")
    assert "missing: 0, 2" in s4jax("inspect", tmp_path, status=2)
    s4jax(*command, "--shard=0/2")
    assert (
        records.read(tmp_path).fingerprint == records.read(workdir / "round-1/pseudo").fingerprint
    )


def test_generated_videos_share_one_run_of_the_detector(
    s4jax, workdir, data, tmp_path, monkeypatch
):
    command = ["mine", "--config=demo", f"--model={workdir}/model", f"--pool={data}/val"]
    command += ["--config.mining.balance=True", "--config.mining.positive_score=0.06"]
    s4jax(*command, "--config.mining.miner=gen_loop", f"--out={tmp_path}/first")
    monkeypatch.delattr(Predictor, "paired")
    s4jax(*command, "--config.mining.miner=gen_straight", f"--out={tmp_path}/straight")
    s4jax(*command, "--config.mining.miner=gen_loop", f"--out={tmp_path}/again")
    s4jax(*command, "--config.mining.miner=base_trans", f"--out={tmp_path}/stills")
    first, again = (records.read(tmp_path / name) for name in ("first", "again"))
    assert first.fingerprint == again.fingerprint
    assert first.read(0).objects.targets.min() < 1
    assert "ap50" in s4jax("evaluate", f"--results={tmp_path}/first", f"--data={data}/val")


def test_evaluate_repeats_validation_and_scores_predictions_alike(s4jax, workdir, data, tmp_path):
    model, val = f"--model={workdir}/model", f"--data={data}/val"
    scores = json.loads(s4jax("evaluate", model, val, f"--baseline={workdir}/model", "--json"))
    assert scores["ap50"] == load(workdir / "model").card.headline > 0
    assert scores["baseline"] == {"difference": 0, "low": 0, "high": 0}

    s4jax("predict", model, data / "val", f"--out={tmp_path}", "--threshold=0.05", "--draw")
    again = json.loads(s4jax("evaluate", f"--results={tmp_path}", val, "--metric=voc07", "--json"))
    assert again["ap50"] == pytest.approx(scores["ap50"], abs=1e-3)
    found = json.loads((tmp_path / "results.json").read_text())
    assert {each["category_id"] for each in found} <= {5, 7, 90}
    assert len(list((tmp_path / "drawings").iterdir())) == 12


def test_mined_labels_go_out_for_review_and_come_back(s4jax, workdir, tmp_path):
    s4jax("review", workdir / "round-1/pseudo", f"--out={tmp_path}/review", "--count=3")
    assert s4jax("import", tmp_path / "review", f"--out={tmp_path}/back").startswith("3 images")


def test_evaluate_maps_classes_by_name(s4jax, workdir, data, tmp_path):
    s4jax("import", data / "val", "--classes=square,disc", f"--out={tmp_path}")
    whole, part = (
        json.loads(s4jax("evaluate", f"--model={workdir}/model", f"--data={each}", "--json"))
        for each in (data / "val", tmp_path)
    )
    assert part["per_class"] == {name: whole["per_class"][name] for name in ("square", "disc")}


def test_predict_keeps_images_of_one_name_apart(s4jax, workdir, data, tmp_path):
    for folder, example in zip("ab", records.read(data / "val"), strict=False):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x.jpg").write_bytes(example.image)
    inputs, out = (tmp_path / "a", tmp_path / "b/x.jpg"), tmp_path / "out"
    s4jax(
        "predict", f"--model={workdir}/model", *inputs, f"--out={out}", "--format=icdar", "--draw"
    )
    assert len(list(out.rglob("res_x.txt"))) == len(list(out.rglob("x.jpg"))) == 2


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.needs_accelerator=True", "found only a CPU"),
        ("--config.train.accumulation=3", "must be a multiple of"),
        ("--config.train.backbone=nowhere.safetensors", "nowhere.safetensors"),
        ("--val={data}/labelled", "also in the validation set"),
    ],
)
@pytest.mark.parametrize("command", ["train", "selftrain --pool={data}/pool"])
def test_a_job_that_cannot_work_is_refused_before_any_work(
    s4jax, config, labels, data, tmp_path, command, flag, message
):
    start, flag = command.format(data=data).split(), flag.format(data=data)
    assert message in s4jax(*start, *config, *labels, f"--workdir={tmp_path}", flag, status=2)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {"job.json"}


@pytest.fixture
def selftrain(s4jax, config, workdir, data, tmp_path):
    """Another method on the same teacher, with no validation set."""
    teacher = workdir / "teacher/model"

    def command(preset, *changes, status=0):
        given = f"--labelled={data}/labelled", f"--pool={data}/pool", f"--teacher={teacher}"
        overrides = (f"--config.{change}" for change in changes)
        arguments = f"--config={preset}", *config[1:], *overrides, *given, f"--workdir={tmp_path}"
        return s4jax("selftrain", *arguments, status=status)

    return command


@pytest.fixture
def losses(monkeypatch):
    """Each term's value at every step."""
    seen, record = collections.defaultdict(list), Progress.record

    def remember(self, step, metrics):
        record(self, step, metrics)
        for name, value in metrics.items():
            seen[name].append(float(value))

    monkeypatch.setattr(Progress, "record", remember)
    return seen


SELECTIVE = "selector.positive_iou=0", "selector.roi_width=8"
"""So weak a teacher has positives only if every box counts as one."""


def test_train_adds_a_net_to_its_model_which_can_then_mine_selectively(
    s4jax, workdir, config, labels, data, tmp_path
):
    shutil.copytree(workdir / "teacher", tmp_path / "run")
    model, miner = tmp_path / "run/model", "--config.mining.miner=selective"
    mine = (
        "mine",
        "--config=s2od:demo",
        f"--model={model}",
        f"--pool={data}/pool",
        f"--out={tmp_path}/a",
    )
    assert "needs a model with a selective net" in s4jax(*mine, status=2)
    settings = (f"--config.{change}" for change in SELECTIVE)
    s4jax("train", *config, miner, *settings, *labels, f"--workdir={tmp_path}/run")
    assert "10 images" in s4jax(*mine)
    for objects in (example.objects for example in records.read(tmp_path / "a")):
        np.testing.assert_allclose(objects.selector.sum(axis=1), 1, 1e-5)
        np.testing.assert_array_equal(objects.states, objects.selector.argmax(axis=1))


def test_s4od_pre_trains_with_equation_5_and_fine_tunes_without(
    selftrain, losses, tmp_path, monkeypatch
):
    changes = *SELECTIVE, "selector.mirror=True"
    selftrain("s4od:demo", *changes)
    assert (len(losses["consistency"]), len(losses["loss"])) == (16, 20)
    assert losses["consistency"][0] == 0 < losses["consistency"][-1]
    assert min(losses["transformed_mask"]) > 0
    assert np.isfinite(losses["gradient_norm"]).all()
    assert load(tmp_path / "round-1/selector").card.selector.mirror

    monkeypatch.delattr(teachers, "fit_selector")
    assert "<- model" in selftrain("s4od:demo", *changes)


def test_each_round_of_the_default_recipe_has_its_own_net_and_a_blended_student(
    selftrain, workdir, tmp_path
):
    selftrain("demo", *SELECTIVE, "mining.miner=calibrated", "student.blend=0.5", "rounds=2")
    teacher = load(workdir / "teacher/model")
    for folder in (tmp_path / "round-1", tmp_path / "round-2"):
        with_net, path = load(folder / "selector"), "box_head/fc1/kernel"
        np.testing.assert_array_equal(with_net.weights[path], teacher.weights[path])
        assert records.provenance(folder / "pseudo")["teacher"] == with_net.fingerprint
        objects = records.read(folder / "pseudo").read(0).objects
        np.testing.assert_array_equal(objects.targets, objects.selector[:, State.POSITIVE])

        own, student = (load(folder / name / "model") for name in ("unblended", "student"))
        middle = (own.weights[path] + teacher.weights[path]) / 2
        np.testing.assert_allclose(student.weights[path], middle, atol=1e-6)
        assert student.card.selector is None
        teacher = student
    final_model = load(tmp_path / "model")
    np.testing.assert_array_equal(final_model.weights[path], teacher.weights[path])
    assert final_model.card.selector is not None


def test_the_default_miner_goes_by_score_where_a_model_has_no_net(s4jax, workdir, data, tmp_path):
    given = f"--model={workdir}/teacher/model", f"--pool={data}/pool", f"--out={tmp_path}"
    miner = "--config.mining.miner=calibrated", "--config.mining.positive_score=0.06"
    s4jax("mine", "--config=demo", *miner, *given)
    by_threshold = records.read(workdir / "round-1/pseudo")
    assert records.read(tmp_path).fingerprint == by_threshold.fingerprint


def test_a_teacher_of_another_architecture_is_distilled_into_the_configured_student(
    selftrain, tmp_path
):
    changes = "model.backbone=dinov2_small_reg", "train.frozen_stages=4", "train.drop_path=0.1"
    assert "<- model" in selftrain("demo", *changes, "student.distillation_length=0.1")
    student = load(tmp_path / "model")
    assert (student.card.config.backbone, student.card.step) == ("dinov2_small_reg", 4)
    page = (tmp_path / "report.html").read_text()
    assert re.search(r"dinov2_small_reg student.* \d+ ms per image.* resnet18 teacher \d+ ms", page)


def test_the_online_teacher_alone_gives_boxes_and_masks_to_learn(selftrain, losses, tmp_path):
    online = "train.objective=online", "online.positive_score=0.06", "train.pseudo_share=1"
    online += "online.weight_background=True", "online.ema_ramp=True", "augment.mixup=0.5"
    selftrain("demo", *online, "mining.miner=none", "augment.distortion=1", "augment.flip=0.5")
    assert not records.read(tmp_path / "round-1/pseudo").index["objects"].any()
    assert min(losses["box"][:3] + losses["mask"][:3]) > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["mining.miner=none"], "needs labels"),
        (["train.objective=online", "train.average=0"], "train.average"),
        (["train.objective=csd", "student.fine_tuning=1"], "trains jointly"),
        (["train.objective=s4od", "augment.mixup=0.5"], "requires augment.mixup=0"),
    ],
)
def test_a_method_that_cannot_work_is_refused_before_any_work(
    selftrain, tmp_path, changes, message
):
    assert message in selftrain("demo", *changes, status=2)
    assert not list(tmp_path.iterdir())


def test_a_report_needs_only_its_run_and_no_model(s4jax, workdir, tmp_path, monkeypatch):
    monkeypatch.delattr(Predictor, "paired")
    written, score = (workdir / "report.html").read_text(), load(workdir / "model").card.headline
    assert f"scores {score:.1%}" in written
    assert "By class: round-1/student" in written
    moved = shutil.copytree(workdir, tmp_path / "moved", ignore=lambda *_: ["model", "pseudo"])
    assert s4jax("report", moved) == f"{moved}/report.html\n"
    assert (moved / "report.html").read_text().replace(str(moved), str(workdir)) == written

    stage = shutil.copytree(workdir / "teacher", tmp_path / "stage")
    s4jax("report", stage)
    page, score = (stage / "report.html").read_text(), load(stage / "model").card.headline
    assert f"one model: it scores {score:.1%}" in page
    assert "the loss and its terms" in page
    (stage / "done").unlink()
    s4jax("report", stage)
    assert "has not finished" in (stage / "report.html").read_text()
