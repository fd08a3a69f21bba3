"""Runs each directory of `field-cases`, whose EXPECTED.md specifies a command and its result."""

import json
import re

import numpy as np
import pytest

from s4jax.cli.main import run
from s4jax.data import images
from s4jax.data.sources import open_data
from s4jax.structures import State

IMPORTED_CASES = (
    "avif-yolo",
    "coco-flat-polygon",
    "coco-ignore-flag",
    "coco-no-bbox",
    "cvat-masks-as-crowds",
    "mot-labels-txt",
    "roboflow-parent-category",
    "sroie",
    "thermal-16-bit",
    "video-suffixes",
    "voc-cvat-rotation",
    "voc-declared-encoding",
    "voc-difficult-unspecified",
    "voc-polygon",
    "voc-robndbox",
    "voc-swapped-corners",
    "voc-vott-lists",
    "yolo-double-suffix",
    "yolo-one-keypoint",
    "yolo-percent-names",
    "yolo-pose-without-yaml",
)
# Each of these may be rejected instead, with an error that matches the pattern.
ERROR_PATTERNS = {
    "createml-json": "CreateML",
    "csv-boxes": "format: CSV",
    "dota-labels": "format: DOTA",
    "heic-live-photos": "HEIC is not supported; convert",
    "heic-pool": "HEIC is not supported; convert",
    "hf-imagefolder": "Hugging Face imagefolder",
    "hf-parquet": "Parquet",
    "icdar-2013": "ICDAR 2013",
    "label-studio-json": "Label Studio JSON.*COCO",
    "labelme-json": "LabelMe",
    "mmocr-data-list": "MMOCR",
    "paddleocr-label-txt": "PaddleOCR",
    "roboflow-dota": "format: DOTA",
    "ultralytics-ids-refused": "shift",
    "ultralytics-ids-silent": "shift",
    "visdrone-det": "VisDrone",
    "visdrone-video": "VisDrone",
    "yolo-txt-results": "YOLO",
}


def assert_records_match(dataset, specification):
    image_count, class_list = re.search(r"(\d+) images, .* ignored\.(.*)", specification).groups()
    assert len(dataset) == int(image_count)
    assert list(dataset.classes) == re.findall("`(.*?)`", class_list)
    expected = re.findall(r"\| (.*) \| (.*) \| ([\d, ]+) \| (positive|ignored) \|", specification)
    actual = [(example, index) for example in dataset for index in range(len(example.objects))]
    for (example, index), (image_name, class_name, box, state) in zip(
        sorted(actual, key=lambda pair: get_image_name(pair[0])),
        sorted(expected, key=lambda row: row[0]),
        strict=True,
    ):
        objects = example.objects
        assert get_image_name(example) == image_name
        assert dataset.classes[objects.classes[index]] == class_name
        assert (objects.states[index] == State.IGNORE) == (state == "ignored")
        np.testing.assert_allclose(objects.boxes[index], json.loads(f"[{box}]"), atol=0.01)
        assert np.ptp(images.decode(example.image)) > 50


def get_image_name(example):
    if example.source.frame >= 0:
        return f"frame {example.source.frame}"
    return example.source.file.rpartition("/")[2].rpartition(".")[0]


@pytest.mark.parametrize("case_name", [*IMPORTED_CASES, *ERROR_PATTERNS])
def test_field_case(case_name, real_data, tmp_path, monkeypatch, capsys):
    case_directory = real_data / "field-cases" / case_name
    if not case_directory.is_dir():
        pytest.skip(f"requires {case_directory}")
    specification = (case_directory / "EXPECTED.md").read_text().partition("## What happens")[0]
    output_directory = tmp_path / "records"
    arguments = [
        f"--out={output_directory}" if argument == "--out=records" else argument
        for argument in re.search(r"(?m)^    s4jax (.*)", specification)[1].split()
    ]
    monkeypatch.chdir(case_directory)

    exit_status = run(arguments)

    output = capsys.readouterr()
    if exit_status == 2 and case_name in ERROR_PATTERNS:
        assert re.search(ERROR_PATTERNS[case_name], output.err)
        assert not output_directory.exists()
        return
    assert exit_status == 0, output.err
    if arguments[0] == "evaluate":
        assert json.loads(output.out)["ap"] == pytest.approx(1)
    else:
        assert_records_match(open_data(output_directory), specification)
