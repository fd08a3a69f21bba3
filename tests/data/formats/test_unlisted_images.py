"""A partly labelled directory yields all its images when its labels are not used."""

import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.selftrain.media import gather

COCO = {
    "images": [{"id": 7, "file_name": "1.jpg"}],
    "categories": [{"id": 1, "name": "cat"}],
    "annotations": [{"image_id": 7, "category_id": 1, "bbox": [1, 2, 9, 8]}],
}
VOC = (
    "<annotation><object><name>cat</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax>"
    "<ymax>8</ymax></bndbox></object></annotation>"
)
CVAT = (
    '<annotations><image name="1.jpg"><box label="cat" xtl="1" ytl="2" xbr="9" ybr="8"/></image>'
    "</annotations>"
)
UNLABELLED_FILES = {"b/2.jpg": None, "b/3.jpg": None}
LABELLED_LAYOUTS = [
    {"a/1.jpg": None, "a/annotations.json": COCO},
    {"a/JPEGImages/1.jpg": None, "a/Annotations/1.xml": VOC},
    {"a/1.jpg": None, "a/annotations.xml": CVAT},
    {"a/train/1.jpg": None, "a/train/gt_1.txt": "1,2,9,2,9,8,1,8,word"},
]


def get_file_names(*datasets):
    return [example.source.file for dataset in datasets for example in dataset]


@pytest.mark.parametrize("labelled_files", LABELLED_LAYOUTS)
def test_unlabelled_use_includes_every_image(lay_out, tmp_path, labelled_files):
    source = lay_out(labelled_files | UNLABELLED_FILES)
    expected = [next(iter(labelled_files)), *UNLABELLED_FILES]
    assert get_file_names(open_data(source, unlabelled=True)) == expected
    assert get_file_names(*gather([source]).stills) == expected
    import_data(source, tmp_path / "records", unlabelled=True, rows=slice(-2, None))
    assert get_file_names(open_data(tmp_path / "records")) == expected[-2:]


@pytest.mark.parametrize("labelled_files", LABELLED_LAYOUTS)
def test_labelled_use_counts_the_other_images(lay_out, labelled_files):
    dataset = open_data(lay_out(labelled_files | UNLABELLED_FILES))
    assert (len(dataset), [problem.count for problem in dataset.problems]) == (1, [2])


@pytest.mark.parametrize(
    "label_files",
    [
        {"a/result.json": COCO},
        {"a/annotations.json": "{"},
        {"a/annotations.json": COCO, "b/annotations.json": COCO},
        {"a/missing.xml": VOC},
    ],
)
def test_label_files_do_not_restrict_unlabelled_use(lay_out, label_files):
    source = lay_out({"a/1.jpg": None} | UNLABELLED_FILES | label_files)
    assert len(open_data(source, unlabelled=True)) == 3


def test_fully_labelled_directory_keeps_its_names_and_ids(lay_out):
    (example,) = open_data(lay_out(LABELLED_LAYOUTS[0]), unlabelled=True)
    assert (example.source.file, example.source.id) == ("1.jpg", "7")


def test_segmentation_masks_are_not_images(lay_out):
    source = lay_out(LABELLED_LAYOUTS[1] | UNLABELLED_FILES | {"a/SegmentationClass/1.png": None})
    assert len(open_data(source, unlabelled=True)) == 3


def test_evaluation_split_is_predicted_but_not_pooled(lay_out):
    files = {"train/1.jpg": None, "train/1.xml": VOC, "test/1.jpg": None, "test/1.xml": VOC}
    source = lay_out(files)
    assert get_file_names(*gather([source]).stills) == ["test/1.jpg", "train/1.jpg"]
    with pytest.raises(InputError, match="several splits"):
        open_data(source, unlabelled=True)
