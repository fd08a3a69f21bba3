"""A folder of images with no labels, or one image."""

from s4jax.data.dataset import Problem
from s4jax.data.formats.listing import Listing, Request, file_entry
from s4jax.data.formats.tree import is_image


def recognises(request: Request) -> bool:
    return request.labels is None


def read(request: Request) -> Listing:
    files = request.files
    names = files.names
    if request.split is not None:
        folders = {name.partition("/")[0] for name in names if "/" in name}
        prefix = request.choose_split({folder: f"{folder}/" for folder in sorted(folders)})
        names = tuple(name for name in names if name.startswith(prefix))
    others = [str(files.root / name) for name in names if not is_image(name)]
    return Listing(
        [file_entry(files, name, None) for name in names if is_image(name)],
        problems=tuple(Problem("file is not an image: passed over", place) for place in others),
    )
