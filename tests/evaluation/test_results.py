import json

import numpy as np
import pytest
from etils import epath

from s4jax.data import images, records
from s4jax.errors import InputError
from s4jax.evaluation import metrics, results
from s4jax.evaluation.results import coco_json
from s4jax.evaluation.truth import Truth
from s4jax.geometry import rle
from s4jax.geometry.shapes import Bitmap
from s4jax.structures import Detections, Example, Objects, Source, State

CLASSES, IDS = ("a", "b", "c"), (1, 7, 90)
ENTRY = {"image_id": 5, "category_id": 7, "bbox": [1, 2, 3, 4], "score": 0.5}
LINE = "0,0,20,0,20,10,0,10"


def blank(*sources):
    return [Truth(source, 20, 30, Objects.of()) for source in sources]


def predictions(truths, detections):
    for truth, found in zip(truths, detections, strict=True):
        yield Example(b"", truth.height, truth.width, truth.source, Objects.of()), found


def with_ellipses(table):
    """Gives each row a bitmap that fills most of its box."""
    shapes = []
    for x0, y0, x1, y1 in table.boxes.astype(int).clip(0).tolist():
        y, x = np.ogrid[-1 : 1 : (y1 - y0) * 1j, -1 : 1 : (x1 - x0) * 1j]
        shapes.append(Bitmap(x**2 + y**2 + x * y / 2 < 1, x0, y0))
    return table.replace(shapes=np.array(shapes, object))


def read_json(tmp_path, content, truths=None):
    (tmp_path / "found.json").write_text(json.dumps(content))
    truths = truths or blank(Source("x.jpg", "4"), Source("y.jpg", "5"))
    return results.read(tmp_path / "found.json", truths, CLASSES, IDS)


def read_folder(tmp_path, texts, classes=("text",)):
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode())
    truths = blank(*(Source(f"images/img_{number}.JPG") for number in (1, 2, 3)))
    return results.read(tmp_path, truths, classes, range(len(classes)))


@pytest.mark.parametrize(
    ("format", "metric", "classes"), [("coco", "coco", CLASSES), ("icdar", "icdar15", ["text"])]
)
def test_what_is_written_scores_the_same(random_case, tmp_path, format, metric, classes):
    truths, detections = random_case(0)
    truths = [Truth(t.source, t.height, t.width, with_ellipses(t.objects)) for t in truths]
    detections = [with_ellipses(found.replace(boxes=found.boxes + 0.3)) for found in detections]
    results.write(tmp_path, format, predictions(truths, detections), classes, IDS)
    read = results.read(tmp_path, truths, classes, IDS[: len(classes)])
    before, after = (metrics.evaluate(metric, truths, d, classes, 0) for d in (detections, read))
    assert before == after
    assert before.headline > 0.1


@pytest.mark.parametrize("format", results.FORMATS)
def test_namesakes_and_frames_stay_apart(tmp_path, format):
    truths = blank(
        *(Source(file) for file in ("img.v1.jpg", "a/img.v1.jpg", "b/img.v1.jpg", "../é 2.png")),
        *(Source("clip.mp4", frame=frame) for frame in (0, 1)),
    )
    detections = [Detections.of([[0, 0, 9, 9]] * count) for count in range(6)]
    results.write(tmp_path / "out", format, predictions(truths, detections), ["a"], [1])
    read = results.read(tmp_path / "out", truths, ["a"], [1])
    assert [len(found) for found in read] == [0, 1, 2, 3, 4, 5]


def test_icdar_files_are_in_the_official_format(tmp_path):
    found = Detections.of([[1, 1, 5, 5], [0.2, 0, 19.7, 10]], scores=[0.6, 0.9])
    results.write(tmp_path, "icdar", predictions(blank(Source("img_1.jpg")), [found]), ["a"], [1])
    assert (tmp_path / "res_img_1.txt").read_bytes() == f"{LINE}\r\n1,1,5,1,5,5,1,5\r\n".encode()


def test_a_clash_of_icdar_names_is_refused(tmp_path):
    pairs = predictions(blank(Source("a.jpg"), Source("a.png")), [Detections.of()] * 2)
    with pytest.raises(InputError, match=r"a\.png.*res_a\.txt"):
        results.write(tmp_path, "icdar", pairs, ["a"], [1])


@pytest.mark.parametrize("format", results.FORMATS)
def test_a_failed_job_leaves_nothing(tmp_path, format):
    def failing():
        yield from predictions(blank(Source("a.jpg")), [Detections.of([[0, 0, 9, 9]])])
        raise InputError("unreadable")

    with pytest.raises(InputError, match="unreadable"):
        results.write(tmp_path, format, failing(), ["a"], [1])
    assert not list(tmp_path.iterdir())


def test_pycocotools_loads_our_results_with_the_original_ids(tmp_path):
    api = pytest.importorskip("pycocotools.coco").COCO()
    api.dataset = {"info": {}, "images": [{"id": 42}, {"id": 139}], "categories": []}
    api.createIndex()
    truths = blank(Source("a.jpg", "42"), Source("000139.jpg"))
    found = with_ellipses(Detections.of([[2, 2, 12, 8]], 2))
    results.write(tmp_path, "coco", predictions(truths, [found] * 2), CLASSES, IDS)
    loaded = api.loadRes(str(tmp_path / "results.json")).anns.values()
    assert [(entry["image_id"], entry["category_id"], entry["bbox"]) for entry in loaded] == [
        (42, 90, [2, 2, 10, 6]),
        (139, 90, [2, 2, 10, 6]),
    ]


@pytest.mark.parametrize(
    "content",
    [
        [ENTRY],
        [ENTRY | {"image_id": "5", "category_id": "7", "segmentation": []}],
        [ENTRY | {"image_id": 5.0, "category_id": 7.0}],
        [ENTRY | {"image_id": 4, "file_name": "C:\\photos\\y.png"}],
        [ENTRY | {"bbox": [], "segmentation": [[1, 2, 4, 2, 4, 6]]}],
        [
            ENTRY
            | {"bbox": [], "segmentation": rle.encode(Bitmap(np.ones((4, 3), bool), 1, 2), 20, 30)}
        ],
        {
            "images": [{"id": 4, "file_name": "y.jpg"}],
            "categories": [{"id": 1, "name": "b"}],
            "annotations": [ENTRY | {"image_id": 4, "category_id": 1}],
        },
    ],
    ids=["plain", "strings", "floats", "file name", "polygon", "mask", "its own numbering"],
)
def test_spellings_of_one_coco_result(tmp_path, content):
    nothing, found = read_json(tmp_path, content)
    assert not len(nothing)
    assert (found.boxes.tolist(), found.classes, found.scores) == ([[1, 2, 4, 6]], 1, 0.5)


def test_an_image_without_an_id_goes_by_its_stem(tmp_path):
    assert len(read_json(tmp_path, [ENTRY], blank(Source("000005.jpg")))[0]) == 1


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (ENTRY | {"image_id": 6}, "no image with the id 6"),
        (ENTRY | {"file_name": "z.jpg"}, "no image with the name 'z'"),
        (ENTRY | {"category_id": 2}, "no category_id 2, only 1, 7, 90"),
        (ENTRY | {"category_name": "d"}, "no class 'd'"),
        (ENTRY | {"bbox": [1, 2, 3]}, "bbox must be 4"),
        (ENTRY | {"bbox": [1, 2, -3, 4]}, "negative width"),
        (ENTRY | {"score": None}, "score must be 1 finite"),
        (ENTRY | {"segmentation": [1, 2, 3, 4]}, "list of polygons"),
        (ENTRY | {"segmentation": {"size": [2, 3], "counts": [6]}}, "mask's size"),
        ({"image_id": 5, "category_id": 7, "bbox": [1, 2, 3, 4]}, "'score' is missing"),
    ],
)
def test_a_bad_coco_result_is_named(tmp_path, entry, message):
    with pytest.raises(InputError, match=f"found.json, result 2: .*{message}"):
        read_json(tmp_path, [ENTRY, entry])


@pytest.mark.parametrize("content", [{"results": []}, [[1, 2]], None])
def test_other_json_is_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"found\.json(, result 1)?: "):
        read_json(tmp_path, content)


def test_icdar_names_line_endings_and_scores(tmp_path):
    found = read_folder(
        tmp_path,
        {
            "res_img_1.txt": f"\ufeff{LINE},0.25\r\r\n\r\r\n{LINE},0.75\r\r\n",
            "gt_img_2.txt": "0.0, 0, 20.0, 0, 20, 10, 0, 10, 0.5",
            "img_3.TXT": "",
            "._img_3.txt": "junk",
        },
    )
    assert [each.scores.tolist() for each in found] == [[0.25, 0.75], [0.5], []]
    assert found[1].boxes.tolist() == [[0, 0, 20, 10]]


def test_transcriptions_are_not_taken_for_scores(tmp_path, caplog):
    found = read_folder(tmp_path, {"img_1.txt": f"{LINE},100,000\n{LINE},SALE\n"})
    assert found[0].scores.tolist() == [1, 1]
    assert "img_1.txt, line 2: the ninth field is no score" in caplog.text


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({}, "no ICDAR .txt files"),
        ({"res_img_4.txt": LINE}, "res_img_4.txt: the data has no image"),
        ({"res_img_1.txt": LINE, "img_1.txt": LINE}, "are both for images/img_1.JPG"),
        ({"img_1.txt": f"{LINE}\r\r\n1,2,3,4"}, "img_1.txt, line 2: expected eight numbers"),
        ({"img_1.txt": f"{LINE},.9\n{LINE},nan\n{LINE},.5"}, "line 2: expected a score"),
        ({"img_1.txt": f"{LINE},0,7,0,3"}, "line 1: a polygon with more than four corners"),
    ],
)
def test_a_bad_icdar_folder_is_named(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path, texts)


def test_icdar_results_cannot_serve_several_classes(tmp_path):
    with pytest.raises(InputError, match="name no class"):
        read_folder(tmp_path, {"img_1.txt": LINE}, CLASSES)


def test_mined_positives_are_detections_with_classes_by_name(tmp_path):
    image = images.encode(np.zeros((20, 30, 3), np.uint8))
    objects = Objects.of([[0, 0, 9, 9]] * 3, 0, states=list(State), scores=[0.75, 0.5, 0.25])
    example = Example(image, 20, 30, Source("y.jpg"), objects)
    folder = epath.Path(tmp_path / "mined")
    records.write(folder, [example], ("c", "a"), (1, 2), {})
    nothing, found = results.read(folder, blank(Source("x.jpg"), Source("y.jpg")), CLASSES, IDS)
    assert (len(nothing), found.classes.tolist(), found.scores.tolist()) == (0, [2], [0.75])
    with pytest.raises(InputError, match="record 1: the data has no class 'c'"):
        results.read(folder, blank(Source("y.jpg")), ["a"], [1])
    with pytest.raises(InputError, match="30x20 here, but 60x40 in the data"):
        results.read(folder, [Truth(Source("y.jpg"), 40, 60, objects)], CLASSES, IDS)


def test_names_are_spelt_as_the_labels_are(tmp_path):
    entry = ENTRY | {"file_name": "cafe\u0301.jpg", "category_name": " c "}
    (found,) = read_json(tmp_path, [entry], blank(Source("caf\u00e9.jpg")))
    assert found.classes.tolist() == [2]


def test_different_images_get_different_ids():
    sources = [Source(name) for name in ("001.jpg", "a/1.jpg", "b/1.jpg")] + [Source("x", "007")]
    pairs = predictions(blank(*sources), [Detections.of([[0, 0, 1, 1]])] * 4)
    ids = [entry["image_id"] for pair in pairs for entry in coco_json.describe(*pair, CLASSES, IDS)]
    assert ids == [1, "a/1", "b/1", "007"]
