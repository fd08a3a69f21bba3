"""Reports of runs whose stages are scripted."""

import base64
import dataclasses
import html
import json
import re

import cv2
import numpy as np
import pytest
from etils import epath

from s4jax import config as configs
from s4jax.data import images
from s4jax.data.dataset import Problem, from_examples
from s4jax.data.frames import Frame
from s4jax.data.pools import open_pool
from s4jax.errors import InputError, Preempted
from s4jax.evaluation import metrics
from s4jax.geometry import affine, boxes
from s4jax.mining.generated import motion
from s4jax.models.model import Card, Model
from s4jax.selftrain import exhibits, rounds
from s4jax.selftrain.report import write_report
from s4jax.structures import Detections, Objects, Origin, Source
from s4jax.training import validation
from tests import toy

CLASSES = "<script>", "$(x)", r"$\foo$"
CONFIG = configs.load(
    "demo", {"train.batch_size": 8, "metric": "voc07", "student.start": "imagenet"}
)


def shapes(name, count):
    return dataclasses.replace(toy.shapes(name, count), classes=CLASSES)


VAL = from_examples(
    "val",
    (
        dataclasses.replace(each, source=Source(f"<script>\udcff{row}.jpg"))
        for row, each in enumerate(shapes("val", 30))
    ),
    CLASSES,
)


def detect(model, data, precision):
    """The model never finds the class that its weight names, whatever its order of classes."""
    missed = data.classes.index(CLASSES[int(model.weights["missed"][0])])
    seen = [each.objects[each.objects.classes != missed] for each in data]
    return metrics.truths(data), [Detections.of(each.boxes, each.classes) for each in seen]


def model(missed, classes=CLASSES):
    return Model(Card(CONFIG.model, classes, (1, 2, 3), "voc07"), {"missed": np.float32([missed])})


@pytest.fixture
def selftrain(monkeypatch):
    mined = shapes("mined", 3)
    student, _ = validation.calibrate(model(1), *detect(model(1), VAL, ""), "voc07")
    monkeypatch.setattr(validation, "detect", detect)
    monkeypatch.setattr(rounds, "train_student", lambda *_: student)

    def run(workdir, val=VAL, mined=mined):
        monkeypatch.setattr(rounds, "mine", lambda *_: mined)
        given = {"val": val, "teacher": model(0, CLASSES[::-1])}
        rounds.selftrain(CONFIG, shapes("labelled", 2), shapes("pool", 2), workdir, **given)
        return (workdir / "report.html").read_text()

    return run


def test_classes_are_compared_by_name_and_stay_text(selftrain, anywhere, monkeypatch):
    page = selftrain(anywhere)
    assert "<script" not in page
    assert all(f">{html.escape(name)}</td>" in page for name in CLASSES)
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.*?)"', page))

    found = json.loads((anywhere / "round-1/student/validation.json").read_text())
    gains = [found["class_gains"][name] for name in CLASSES]
    assert [(gain["low"], gain["high"]) for gain in gains] == [(1, 1), (-1, -1), (0, 0)]
    disputes = [np.count_nonzero(each.objects.classes < 2) for each in VAL]
    assert found["disagreements"][0]["title"] == VAL.read(np.argmax(disputes)).source.file
    assert found["precision_by_recall"] == [[round(found["recall"], 4), 1]]

    monkeypatch.delattr(validation, "detect")
    (anywhere / "round-1/student/validation.json").unlink()
    assert selftrain(anywhere) == page


def test_a_run_with_no_validation_set_still_shows_what_was_mined(selftrain, tmp_path):
    page = selftrain(tmp_path, val=None)
    assert "with no validation images" in page
    assert "3 unlabelled images" in page


def test_a_run_with_no_student_lists_the_minings_problems(selftrain, tmp_path):
    problems = (Problem("clip is unreadable: skipped", "<b>.mp4"),)
    nothing = dataclasses.replace(from_examples("mined", [], CLASSES), problems=problems)
    page = selftrain(tmp_path, mined=nothing)
    assert "no self-trained model" in page
    assert "1 x clip is unreadable: skipped\n  &lt;b&gt;.mp4" in page
    assert "By class: teacher" in page


def test_an_unfinished_run_shows_what_it_has(selftrain, tmp_path, monkeypatch):
    def stop(*_):
        raise Preempted

    monkeypatch.setattr(rounds, "train_student", stop)
    with pytest.raises(Preempted):
        selftrain(tmp_path / "run")
    page = write_report(tmp_path / "run").read_text()
    assert all(words in page for words in ("has not finished", "66.7%", "what was mined"))
    with pytest.raises(InputError, match=r"is not a run.*Did you mean .*/run\?"):
        write_report(tmp_path)
    (tmp_path / "run/round-1/mining.json").write_text("[]")
    with pytest.raises(InputError, match=r"mining\.json is damaged"):
        write_report(tmp_path / "run")


def exhibited(examples, pool, folder):
    exhibits.keep(
        from_examples("mined", examples, ["a"]), pool, CONFIG.generation, epath.Path(folder)
    )
    return json.loads((folder / "mining.json").read_text())


def centres(strip):
    """How bright each picture is in its middle."""
    return [images.decode(base64.b64decode(x))[90:110, 90:110].mean() for x, _ in strip["pictures"]]


def test_a_hard_positive_lies_between_its_neighbours_in_the_video(tmp_path):
    where = [[10 * n, 20, 10 * n + 20, 40] for n in range(6)]
    frames = np.zeros((6, 64, 96, 3), np.uint8)
    writer = cv2.VideoWriter(f"{tmp_path}/a.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 10, (96, 64))
    for n, (x0, y0, x1, y1) in enumerate(where):
        frames[n, y0:y1, x0:x1] = 40 * n
        writer.write(frames[n])
    writer.release()
    neighbours = [[1, *where[1]], [5, *where[5]]]
    others = Objects.of([[0, 0, 9, 9]] * 2, states=[1, 2], origins=Origin.DETECTOR)
    mined = [
        Frame(Source("a.mp4", frame=n), frames[n]).labelled(
            others + Objects.of(where[n], origins=Origin.TRACKER, neighbours=neighbours)
        )
        for n in (3, 4)
    ]
    found = exhibited(mined, open_pool(tmp_path, CONFIG.mining), tmp_path)
    (strip,) = found["hard_positives"]
    assert centres(strip) == pytest.approx([40, 120, 200], abs=8)
    assert found["counts"] == [
        ["positive", "tracker", 2],
        ["ignore", "detector", 2],
        ["hard negative", "detector", 2],
    ]
    assert len(found["hard_negatives"]) == len(found["safe_zones"]) == 2


def test_a_stills_neighbours_are_generated_again(tmp_path):
    still, box = Frame(Source("a.jpg"), np.zeros((200, 200, 3), np.uint8)), [60, 90, 80, 110]
    still.pixels[90:110, 60:80] = 250
    maps = motion(still, CONFIG.generation)
    moved = boxes.enclose(affine.apply(maps[-1], boxes.corners(np.array(box))))
    objects = Objects.of(box, origins=Origin.TRACKER, neighbours=[len(maps) - 1, *moved])
    found = exhibited([still.labelled(objects)], VAL, tmp_path)
    assert centres(found["hard_positives"][0]) == pytest.approx([250, 250], abs=8)


def test_only_a_sample_of_a_large_pool_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(exhibits, "_COUNTED", 5)
    one, rows = VAL.read(0), set()
    mined = dataclasses.replace(VAL, read=lambda row: rows.add(row) or one)
    exhibits.keep(mined, VAL, CONFIG.generation, epath.Path(tmp_path))
    assert rows == {3, 9, 15, 21, 27}
