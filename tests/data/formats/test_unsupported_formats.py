"""Unsupported label formats are rejected by name, and do not block unlabelled use."""

import json

import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError

LABELME = {"version": "4.6", "shapes": [{"label": "cat", "points": [[1, 2], [9, 8]]}]}
LABEL_STUDIO = [
    {"annotations": [{"result": [{"original_width": 60, "value": {"polygonlabels": ["cat"]}}]}]}
]
CREATEML = [{"image": "a.jpg", "annotations": [{"label": "cat", "coordinates": {"x": 9}}]}]
DOTA = "1.0 2.0 9.0 2.0 9.0 8.0 1.0 8.0 small-vehicle 0\r\n"
YOLO = "0 0.5 0.5 0.2 0.2"
CASES = [
    ("LabelMe", {"a.json": LABELME, "b.json": LABELME}),
    ("LabelMe", {"annotations/a.json": LABELME, "annotations/b.json": LABELME}),
    ("Label Studio", {"project-1.json": LABEL_STUDIO}),
    ("CreateML", {"annotations.json": CREATEML}),
    ("MMOCR", {"train.json": {"metainfo": {}, "data_list": []}}),
    ("VGG Image Annotator", {"via.json": {"a": {"regions": [{"shape_attributes": {}}]}}}),
    ("Hugging Face", {"metadata.jsonl": json.dumps({"objects": {}, "file_name": "a.jpg"})}),
    ("Parquet", {"metadata.parquet": b"PAR1"}),
    ("PaddleOCR", {"a.txt": "a cat", "Label.txt": 'a.jpg\t[{"points": [[1, 2]]}]'}),
    ("PaddleOCR", {"Label.txt": 'a.jpg\t"[{""points"": [[1, 2]]}]"'}),
    ("DOTA", {"labelTxt/a.txt": "", "labelTxt/b.txt": DOTA}),
    ("DOTA", {"labels/a.txt": f"imagesource:x\ngsd:null\n{DOTA}", "data.yaml": "names: [cat]"}),
    ("ICDAR 2013", {"gt_a.txt": '\ufeff1, 2, 9, 8, "Exit"\r\n'}),
    ("ICDAR 2013", {"gt_a.txt": '1 2 9 8 "1,500"'}),
    ("VisDrone", {"annotations/a.txt": "1,2,9,8,0,0,0,0\n1,2,9,8,1,10,1,2,"}),
    ("KITTI", {"label_2/a.txt": "Car 0.00 0 -1.58 1 2 9 8 1.6 1.6 3.2 -0.6 1.7 46.7 -1.5"}),
    ("CSV", {"boxes.csv": "\ufeffImageID;LabelName;XMin;XMax;YMin;YMax\na;cat;1;9;2;8"}),
    ("CSV", {"boxes.csv": "a.jpg,1,2,9,8,cat"}),
    ("JSON", {"ann/a.jpg.json": {"objects": [{"points": {"exterior": [[1, 2]]}}]}}),
    ("XML", {"dlib.xml": "<dataset><images><image><box top='1'/></image></images></dataset>"}),
    ("text", {"a.txt": "cat 1 2 9 8"}),
    ("text", {"wider.txt": "a.jpg\n1\n1 2 9 8 0 0 0 0 0 0"}),
    ("a table of video tracks", {"annotations/clip.txt": "1,0,1,2,9,8,1,4,0,0"}),
]


@pytest.mark.parametrize(("format_name", "label_files"), CASES)
def test_unsupported_format_is_named(lay_out, tmp_path, format_name, label_files):
    source = lay_out({"a.jpg": None, "b.jpg": None} | label_files)
    with pytest.raises(InputError, match=f"unsupported label format: {format_name}"):
        import_data(source, tmp_path / "records")
    assert not (tmp_path / "records").exists()
    assert import_data(source, tmp_path / "records", unlabelled=True).images == 2


@pytest.mark.parametrize("labels", ["json", "json/a.json"])
@pytest.mark.parametrize("format_name", [None, "coco"])
def test_explicit_labels_are_named(lay_out, tmp_path, labels, format_name):
    source = lay_out({"a.jpg": None, "json/a.json": LABELME})
    with pytest.raises(InputError, match="unsupported label format: LabelMe"):
        import_data(source, tmp_path / "records", labels=source / labels, format=format_name)


def test_parquet_without_image_files_is_named(lay_out):
    with pytest.raises(InputError, match=r"test-0\.parquet: unsupported label format: Parquet"):
        open_data(lay_out({"data/test-0.parquet": b"PAR1"}), unlabelled=True)


@pytest.mark.parametrize(
    "metadata_files",
    [
        {"a.txt": "2 cats, 3 dogs", "a.json": {"url": "a", "width": 60}, "0.parquet": b"PAR1"},
        {"metadata.jsonl": json.dumps({"file_name": "a.jpg", "text": "three objects"})},
        {"results.json": [{"image_id": 1, "bbox": [1, 2, 9, 8], "score": 0.5}]},
        {"credits.csv": "file,author\na.jpg,Ann"},
    ],
)
def test_metadata_is_not_rejected(lay_out, metadata_files):
    assert len(open_data(lay_out({"a.jpg": None} | metadata_files))) == 1


def test_converted_labels_take_precedence(lay_out):
    files = {"a.jpg": None, "annotations/a.json": LABELME, "a.txt": YOLO, "classes.txt": "cat"}
    assert open_data(lay_out(files)).index["positives"].tolist() == [1]
