"""The commands that need no model. Each imports its work itself, so that `--help` is instant."""

import dataclasses
import json
import re
from typing import Any

from absl.flags import DEFINE_bool, DEFINE_integer, DEFINE_list

from s4jax.cli.command import JSON, Command, Flag, pair
from s4jax.errors import InputError


def _import(given: Any) -> object:
    from s4jax.data.sources import import_data

    size = pair(given, "frame_size", "x")
    return import_data(
        given.operands[0],
        given.out,
        labels=given.labels,
        split=given.split,
        classes=given.classes,
        unlabelled=given.unlabelled,
        format=given.format,
        only_with=given.only_with,
        ignore=given.ignore,
        rows=given.rows and _slice(given.rows),
        frame_size=size and size[::-1],
    )


def _slice(text: str) -> slice:
    if not re.fullmatch(r"(-?\d+)?:(-?\d+)?(:([1-9]\d*)?)?", text):
        raise InputError(f"--rows={text} is not START:STOP[:STEP], such as 0:900, 900: or ::14")
    return slice(*(int(end) if end else None for end in text.split(":")))


def _inspect(given: Any) -> object:
    from s4jax.data.sources import open_data
    from s4jax.data.summary import summarise
    from s4jax.report.gallery import write_gallery

    dataset = open_data(given.operands[0])
    summary = summarise(dataset, given.config.model)
    if given.html:
        write_gallery(given.html, dataset, str(summary))
    return json.dumps(dataclasses.asdict(summary), indent=2) if given.json else summary


def _synth(given: Any) -> object:
    from s4jax.data.sources import open_data
    from s4jax.data.summary import summarise
    from s4jax.data.synth.scenes import synthesise

    photos = open_data(given.backgrounds, unlabelled=True) if given.backgrounds else None
    options = {"backgrounds": photos, "fonts": given.fonts, "seed": given.seed}
    return summarise(synthesise(given.out, given.count, **options))


IMPORT = Command(
    "import",
    "Convert a data set to records.",
    [
        Flag("out", "The records folder to make.", required=True),
        Flag("labels", "The label file or folder, if it lies apart from the images."),
        Flag("split", "The part to take, of a data set that has several."),
        Flag(
            "classes", "The classes to keep, such as car,dog. Others are background.", DEFINE_list
        ),
        Flag("unlabelled", "Keep the images alone.", DEFINE_bool, False),
        Flag(
            "format",
            "If not recognised: coco, voc, yolo, cvat, icdar, mlt, total_text, td500, mot, "
            "icdar_video, tfrecord, tfds, records, video or folder.",
        ),
        Flag(
            "only_with", "Keep only images that hold one of these classes or scripts.", DEFINE_list
        ),
        Flag("ignore", "Classes or scripts whose objects become regions to ignore.", DEFINE_list),
        Flag("rows", "The images to take by position, as a Python slice: 0:900 or ::14."),
        Flag("frame_size", "The size that a video's labels refer to, if another: 1920x1080."),
    ],
    _import,
    operand="SOURCE",
)

INSPECT = Command(
    "inspect",
    "Count a data set's objects and problems, and hold its boxes against the anchors.",
    [
        JSON,
        Flag("html", "Also write a gallery of labelled images to this file."),
        Flag(
            "config",
            "The preset or Python file with the anchors and image size; by default `objects`. "
            "Override them like this: --config.model.short_side=1024",
            default="objects",
        ),
    ],
    _inspect,
    operand="DATA",
    settings=("model.",),
)

SYNTH = Command(
    "synth",
    "Generate labelled pictures of scene text.",
    [
        Flag("out", "The records folder to make.", required=True),
        Flag("count", "How many pictures.", DEFINE_integer, required=True),
        Flag("backgrounds", "Photographs with little text. By default, generated walls."),
        Flag("fonts", "A folder of TrueType or OpenType fonts. By default, DejaVu and STIX."),
        Flag("seed", "Another seed gives other pictures.", DEFINE_integer, 0),
    ],
    _synth,
)
