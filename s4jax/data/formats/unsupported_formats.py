"""Detects label formats that have no reader, so that they are rejected by name.

Without this check they would be parsed as a similar format, or imported as unlabelled images.
"""

import collections
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from etils import epath

from s4jax.data.formats import clues
from s4jax.data.formats.listing import Request
from s4jax.data.formats.tree import is_image
from s4jax.errors import InputError

COCO_PATTERN = r'"images"\s*:\s*\[\s*\{[^]]*"file_name"|"annotations"\s*:\s*\[\s*\{[^}]*"image_id"'


class Signature(NamedTuple):
    format_name: str
    suffix_pattern: str
    head_pattern: str
    """A regular expression that is searched for in `clues.head` of the file."""


_NUMBER = r"-?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
_FOUR_NUMBERS = rf'(?<![\w.])(?:{_NUMBER}[ \t,;"]+){{3}}{_NUMBER}(?![\w.])'
_LINE_END = r"[ \t]*(?:[\r\n]|$)"
_JSON, _TABLE = "json|jsonl|ndjson|odgt|manifest", "csv|tsv"
_PARQUET = "Parquet or Arrow (Hugging Face datasets)"

_SIGNATURES = (
    Signature("LabelMe JSON", "json", r'"shapes"\s*:\s*\[|"imagePath"\s*:'),
    Signature("Label Studio JSON", "json", r'"(from_name|original_width)"\s*:(?s:.*)"\w*labels"'),
    Signature("CreateML JSON", "json", r'"annotations"\s*:\s*\[[^]]*"coordinates"\s*:\s*\{'),
    Signature("MMOCR or MMEngine JSON", "json", r'"data_list"\s*:\s*\['),
    Signature("VGG Image Annotator", "json|csv", r'shape_attributes|"_via_settings"'),
    Signature(
        "Hugging Face imagefolder", "jsonl|csv", r'^(?=.*\bfile_name\b).*("objects"|,objects\b)'
    ),
    Signature("PaddleOCR", "txt", r'(?m)^[^[\n]*\.\w+\W+?\[\s*\{.*"points"'),
    Signature(
        "DOTA",
        "txt",
        rf"^(imagesource:|gsd:|({_NUMBER}[ \t]+){{8}}[A-Za-z][\w -]*{_LINE_END})",
    ),
    Signature(
        "ICDAR 2013", "txt", rf'^({_NUMBER}(, *| +)){{4}}"[^\r\n,]*(,[^"\r\n]*)?"{_LINE_END}'
    ),
    # Left, top, width, height, score, category, truncation, occlusion.
    Signature("VisDrone", "txt", rf"^(-?\d+,){{4}}[01],\d\d?,[0-2],[0-2],?{_LINE_END}"),
    Signature("KITTI", "txt", rf"^[A-Za-z][\w-]*( +{_NUMBER}){{14,15}}{_LINE_END}"),
)

# These also match files of the supported formats, so they apply only if no reader does.
_GEOMETRY_KEY = (
    r"b_?box(es)?|box(es|2d)?|gtboxes|bounding_?box(es)?|polygons?|points|segmentation|x_?min"
)
# A file with scores contains detections, not labels.
_GENERIC_SIGNATURES = (
    Signature("CSV", _TABLE, rf"(?i)^(?!.*score).*(\b|_)({_GEOMETRY_KEY}|x1|left|x_?center)(\b|_)"),
    Signature("CSV", _TABLE, rf"(?is)^(?!.*score).*\.(jpe?g|png|tiff?)\b.{{0,80}}{_FOUR_NUMBERS}"),
    Signature("JSON", _JSON, rf'(?is)^(?!.*"score").*"({_GEOMETRY_KEY}|annotations)"\s*:'),
    Signature("XML", "xml", rf"(?i)<({_GEOMETRY_KEY}|coords)[\s>]"),
    Signature("text", "txt", rf"(?is)^\S[^\r\n]*\.(jpe?g|png)\s.{{0,80}}?{_FOUR_NUMBERS}"),
    # A frame, a track id and a box. Detections have the track id -1.
    Signature("a table of video tracks", "txt|csv", rf"^\d+, *\d+(, *{_NUMBER}){{5}}"),
    Signature("MATLAB", "mat", "^MATLAB"),
)
_SIDECAR_SIGNATURES = (Signature("text", "txt|csv", _FOUR_NUMBERS),)


def identify_file(path: epath.Path) -> str | None:
    """Returns the name of the file's format if it is a known unsupported one."""
    return _match_signatures(path, clues.head(path), _SIGNATURES)


def reject_file(path: epath.Path) -> None:
    """Raises InputError if the file is in a known unsupported format."""
    if format_name := identify_file(path):
        raise _create_error(path, format_name)


def reject_text_labels(request: Request) -> None:
    """Raises InputError if all sampled per-image text files are in an unsupported format."""
    names = request.label_files.matching(r"(^|/)gt_[^/]*\.txt$") or clues.text_files(request)
    samples = list(clues.sample_heads(request.label_files, names))
    format_names = [_match_signatures(path, text, _SIGNATURES) for path, text in samples]
    if samples and all(format_names):
        raise _create_error(samples[0][0], str(format_names[0]))


def reject_unread_labels(request: Request) -> None:
    """Raises InputError if a source that no label reader recognised appears to contain labels."""
    samples = list(_sample_files(request))
    for path, text, _ in samples:
        if format_name := _match_signatures(path, text, _SIGNATURES):
            raise _create_error(path, format_name)
    for path, text, is_sidecar in samples:
        signatures = _GENERIC_SIGNATURES + (_SIDECAR_SIGNATURES if is_sidecar else ())
        if file_type := _match_signatures(path, text, signatures):
            raise _create_error(path, f"{file_type} with an unknown schema")
    if request.labels is not None or any(map(is_image, request.files.names)):
        reject_containers(request)


def reject_containers(request: Request) -> None:
    """Raises InputError if the labels or the images are stored in Parquet or Arrow files."""
    # Crawlers write Parquet files of URLs next to the images, and those are not labels.
    has_images = request.labels is None and any(map(is_image, request.files.names))
    pattern = r"(^|/)metadata\.parquet$" if has_images else r"\.(parquet|arrow)$"
    if names := request.label_files.matching(pattern):
        raise _create_error(request.label_files.root / names[0], _PARQUET, has_images)


def _sample_files(request: Request) -> Iterator[tuple[epath.Path, str, bool]]:
    """Yields the path, the head and `is_sidecar` of the first possible label files of each kind.

    A sidecar is named after an image. Sidecars are sampled separately, so that thousands of
    caption files cannot hide one label file.
    """
    names = request.label_files.matching(rf"\.({_JSON}|{_TABLE}|txt|xml|mat)$")
    sidecars = set(clues.named_after_images(request, names))
    groups = collections.defaultdict(list)
    for name in names:
        groups[posixpath.splitext(name)[1].lower(), name in sidecars].append(name)
    for (_, is_sidecar), group in groups.items():
        for path, text in clues.sample_heads(request.label_files, group):
            yield path, text, is_sidecar


def _match_signatures(path: epath.Path, text: str, signatures: tuple[Signature, ...]) -> str | None:
    if re.search(COCO_PATTERN, text):
        return None
    suffix = path.suffix[1:].lower()
    for format_name, suffix_pattern, head_pattern in signatures:
        if re.fullmatch(suffix_pattern, suffix) and re.search(head_pattern, text):
            return format_name
    return None


def _create_error(path: epath.Path, format_name: str, has_images: bool = True) -> InputError:
    alternative = " To use only the images, import with --unlabelled." if has_images else ""
    return InputError(
        f"{path}: unsupported label format: {format_name}. Export or convert the labels as COCO, "
        f"VOC or YOLO.{alternative}"
    )
