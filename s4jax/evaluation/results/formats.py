"""Chooses the reader or writer, and how category ids map to classes."""

from collections.abc import Iterable, Mapping, Sequence

from etils import epath

from s4jax.data import records
from s4jax.data.formats.tree import Tree
from s4jax.errors import InputError
from s4jax.evaluation.results import coco_json, icdar_folder, mined, mot_text, numbering, yolo_text
from s4jax.evaluation.results.categories import UnmappedResults, apply_classes
from s4jax.evaluation.truth import Truth
from s4jax.structures import Detections, Example

FORMATS = ("coco", "icdar")


def read(
    path: epath.PathLike,
    truths: Sequence[Truth],
    classes: Sequence[str],
    category_ids: Sequence[int] | None,
    categories: Mapping[int, str] | None = None,
) -> list[Detections]:
    """Returns the detections for each of `truths`, numbered by `classes`.

    Args:
        category_ids: The ids of `classes` in the labels of `truths`. None if `truths` only
            identify the images; unnamed ids then number `classes` consecutively.
        categories: The detector's class names by category id. They override the file's names.
    """
    path = epath.Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_mot(path):
        results = mot_text.read(path, truths, classes, has_mapping=bool(categories))
    elif not path.is_dir():
        results = coco_json.read(path, truths)
    elif records.is_records(path):
        _reject_categories(path, categories)
        return mined.read(path, truths, classes)
    elif (path / coco_json.FILE).exists():
        results = coco_json.read(path / coco_json.FILE, truths)
    elif not (file_names := Tree.of(path).matching(r"\.txt$")):
        raise InputError(
            f"{path}: has no results.json, no YOLO files, no ICDAR .txt files and no records"
        )
    elif yolo_text.is_yolo(path, file_names):
        results = yolo_text.read(path, file_names, truths)
    else:
        _reject_categories(path, categories)
        return icdar_folder.read(path, file_names, truths, classes)
    return _map_categories(results, truths, classes, category_ids, categories or {})


def _map_categories(
    results: UnmappedResults,
    truths: Sequence[Truth],
    classes: Sequence[str],
    category_ids: Sequence[int] | None,
    categories: Mapping[int, str],
) -> list[Detections]:
    if categories or not results.unnamed_ids:
        names_by_id = categories
    elif results.declared_names:
        raise InputError(
            f"{results.path}: category_id {results.unnamed_ids[0]} is not among the file's "
            "categories. Add it there, or pass --categories=ID=NAME,..."
        )
    elif category_ids is None:
        names_by_id = numbering.infer_from_class_order(results, classes)
    else:
        names_by_id = numbering.infer_from_ground_truth(results, truths, classes, category_ids)
    is_strict = bool(category_ids is not None or categories or results.declared_names)
    return apply_classes(results, classes, names_by_id, bool(categories), is_strict)


def _reject_categories(path: epath.Path, categories: Mapping[int, str] | None) -> None:
    if categories:
        raise InputError(f"{path}: --categories does not apply to mined records or ICDAR files")


def is_mot(path: epath.Path) -> bool:
    return path.suffix.lower() in (".txt", ".csv")


def write(
    out_dir: epath.PathLike,
    format: str,
    predictions: Iterable[tuple[Example, Detections]],
    classes: Sequence[str],
    category_ids: Sequence[int],
) -> None:
    """Takes `predictions` one at a time, and publishes nothing until they have all come."""
    if format == "coco":
        coco_json.write(epath.Path(out_dir) / coco_json.FILE, predictions, classes, category_ids)
    elif format == "icdar":
        icdar_folder.write(epath.Path(out_dir), predictions)
    else:
        raise InputError(f"unknown results format {format!r}: choose from {', '.join(FORMATS)}")
