"""A folder of videos with no labels, or one video. Each frame is an image."""

from s4jax.data.dataset import Problem
from s4jax.data.formats import tracks
from s4jax.data.formats.listing import Listing, Request
from s4jax.data.formats.tree import is_image
from s4jax.errors import InputError

MAX_UNASKED_FRAMES = 2000
"""Frames take far more room as JPEGs, so more than these must be asked for with `--rows`."""


def recognises(request: Request) -> bool:
    return request.labels is None and not any(map(is_image, request.files.names))


def read(request: Request) -> Listing:
    clips = tracks.find_clips(request, frame_folders=False)
    if not clips:
        advice = "; unpack the archive first" * bool(request.files.matching(r"\.(zip|tar|t?gz)$"))
        raise InputError(f"{request.source}: found no images and no videos{advice}")
    length = sum(clip.length for clip in clips)
    if length > MAX_UNASKED_FRAMES and request.rows == slice(None):
        raise InputError(
            f"{request.source}: is unlabelled video, {length:,} frames in {len(clips):,} clip(s). "
            "`mine` and `selftrain --pool` take it as it is. To store frames as images, `import` "
            "it with --rows=::30 for every 30th, or --rows=::1 for all"
        )
    used = {path for clip in clips for path in clip.files}
    paths = (request.files.root / name for name in request.files.names)
    kind = "file is not a readable video: passed over"
    problems = tuple(Problem(kind, str(path)) for path in paths if path not in used)
    problems += tuple(problem for clip in clips for problem in clip.problems)
    frames = [(clip, number) for clip in clips for number in range(clip.length)]
    return Listing(tracks.entries(frames, request.rows, {}), problems=problems)
