"""What a directory of mined records stores about the pool that it was mined from."""

from collections.abc import Sequence

from etils import epath

from s4jax import files
from s4jax.data import pools, record_files, video
from s4jax.data.prefetch import prefetch
from s4jax.errors import InputError


def read_pool_fingerprint(directory: epath.Path) -> str | None:
    """Returns the pool fingerprint of the finished parts in `directory`, or None without any."""
    for name in files.names(directory):
        if record_files.COMPLETION_MARKER.fullmatch(name):
            return files.read_json(directory / name)["description"]["provenance"].get("pool")
    return None


def create_metadata_files(part: pools.Part) -> dict[str, dict[str, str]]:
    """Returns the JSON file that stores a clip's fingerprint, by name. Images need none."""
    if part.clip_fingerprint is None:
        return {}
    return {_get_file_name(part.name): {"clip": part.name, "fingerprint": part.clip_fingerprint}}


def require_unchanged_clips(directory: epath.Path, footage: Sequence[video.Footage]) -> None:
    """Raises `InputError` if a clip in `footage` has changed since its part was mined."""
    names = set(files.names(directory))
    mined = [clip for clip in footage if _get_file_name(clip.name) in names]
    for clip, actual in zip(mined, prefetch(video.compute_fingerprint, mined), strict=True):
        if files.read_json(directory / _get_file_name(clip.name))["fingerprint"] != actual:
            raise InputError(
                f"{directory}: the clip {clip.name} has changed since it was mined, so these "
                "labels are stale. Choose a new output directory."
            )


def _get_file_name(clip_name: str) -> str:
    return f"s4jax-clip-{pools.digest(clip_name)[:16]}.json"
