"""What `predict` is given: images, videos, folders of both, and data sets."""

import dataclasses
import posixpath
from collections.abc import Sequence

from etils import epath

from s4jax.data import video
from s4jax.data.dataset import Dataset, Problem
from s4jax.data.formats.listing import Entry, Listing, SplitRequiredError, file_entry
from s4jax.data.formats.tree import Tree, is_image
from s4jax.data.formats.unlisted_images import report_converted_originals
from s4jax.data.loading import Survey
from s4jax.data.selection import Selection
from s4jax.data.sources import open_data
from s4jax.structures import Example, Source


@dataclasses.dataclass(frozen=True)
class Media:
    stills: list[Dataset]
    footage: list[video.Footage]
    problems: list[Problem]
    """Except a data set's, which are logged as it is opened."""


def gather(inputs: Sequence[epath.PathLike]) -> Media:
    """With several inputs, each name starts with its input's path, so that no two are the same."""
    paths = list(dict.fromkeys(map(epath.Path, inputs)))
    stills, footage = [], []
    problems: list[Problem] = []
    loose: list[Entry] = []
    for path in paths:
        tree = Tree.of(path)
        prefix = str(tree.root) if len(paths) > 1 else ""
        videos = set(tree.matching(video.FILE_NAME))
        if not videos and not (path.is_file() and is_image(path.name)):
            try:
                stills.append(_renamed(open_data(path, unlabelled=True), prefix))
                continue
            except SplitRequiredError:
                # Unlike a pool, prediction takes the image files of every split.
                if not any(map(is_image, tree.names)):
                    raise
        problems += report_converted_originals(tree)
        for name in tree.names:
            source = _under(prefix, Source(name))
            if name in videos:
                footage.append(video.Footage(source.file, (tree.root / name,)))
            elif is_image(name):
                loose.append(dataclasses.replace(file_entry(tree, name, None), source=source))
            else:
                problems.append(Problem("file is no image or video: passed over", source.file))
    if loose:  # Together, so that one bad file among many is skipped, as it is in a folder.
        name, listing = str(paths[0]) if len(paths) == 1 else "The inputs", Listing(loose)
        stills.append(Survey(name, listing, Selection.of(name, listing), True).dataset())
        problems += stills[-1].problems
    return Media(stills, footage, problems)


def _renamed(dataset: Dataset, prefix: str) -> Dataset:
    def read(row: int) -> Example:
        example = dataset.read(row)
        return dataclasses.replace(example, source=_under(prefix, example.source))

    return dataclasses.replace(dataset, read=read)


def _under(prefix: str, source: Source) -> Source:
    if not prefix:
        return source
    return Source(posixpath.join(prefix, source.file).removeprefix("./"), frame=source.frame)
