"""MOTChallenge results for one clip: a detection on each line."""

from collections.abc import Sequence

import numpy as np
from etils import epath

from s4jax.data.formats import mot_lines
from s4jax.data.formats.class_names import tidy
from s4jax.errors import InputError
from s4jax.evaluation.results import lookup
from s4jax.evaluation.results.categories import Category, CategoryIndex, UnmappedResults
from s4jax.evaluation.truth import Truth
from s4jax.structures import Detections


def read(
    path: epath.Path, truths: Sequence[Truth], classes: Sequence[str], has_mapping: bool
) -> UnmappedResults:
    """Reads one clip's detections.

    If there is one class and at most one class id, every detection has that class, unless the
    caller `has_mapping` from ids to names.
    """
    if len({truth.source.file for truth in truths}) != 1:
        raise InputError(f"{path}: MOT text describes one clip, and does not name it")
    lines = mot_lines.read(path)
    ids = _parse_class_ids(lines)
    if ids and (has_mapping or len(classes) > 1 or len(set(ids)) > 1):
        categories = [Category(id) for id in ids]
    elif len(classes) == 1 or not lines:
        categories = [Category(None, tidy(classes[0]))] * len(lines)
    else:
        raise InputError(f"{path}: MOT text with no class ids in column 8 describes one class")
    image_indices = {truth.source.frame: index for index, truth in enumerate(truths)}
    category_index, owners, labels = CategoryIndex(), [], []
    for line, category in zip(lines, categories, strict=True):
        if line.frame not in image_indices:
            raise InputError(f"{line.place}: the clip has no frame {line.frame + 1}")
        owners.append(image_indices[line.frame])
        labels.append(category_index.add(category, line.place))
    scores = [line.score for line in lines]
    table = Detections.of([line.box for line in lines], labels, scores=scores)
    return category_index.build_results(path, table.split(np.array(owners, int), len(truths)))


def _parse_class_ids(lines: Sequence[mot_lines.Line]) -> list[int]:
    """Returns column 8, or an empty list if it is absent, -1 or a world coordinate."""
    fields = [lookup.plain_id(line.rest[0].strip()) if line.rest else "" for line in lines]
    ids = [int(field) for field in fields if field.isdecimal()]
    if len(ids) == len(lines):
        return ids
    if 2 * len(ids) > len(lines) and len(set(ids)) > 1:
        index = next(index for index, field in enumerate(fields) if not field.isdecimal())
        raise InputError(
            f"{lines[index].place}: expected a class id in column 8, as on most lines, but found "
            f"{fields[index]!r}"
        )
    return []
