"""Process-wide settings that make jobs faster. The command line applies them; a program may."""

import ctypes
import functools
import gc
import importlib.util
import os
import pathlib
import platform
import tempfile

CPU_DEVICES = 2

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_ACCELERATOR_PACKAGES = ("jax_plugins", "libtpu")


def cache_folder() -> pathlib.Path:
    """Returns the user's cache directory for s4jax, which may be read-only."""
    return pathlib.Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "s4jax")


def is_writable(directory: str | os.PathLike[str]) -> bool:
    """Returns whether a file can be created in the local `directory`, or it can be created."""
    path = pathlib.Path(directory).absolute()
    try:
        with tempfile.TemporaryFile(dir=next(filter(os.path.lexists, (path, *path.parents)))):
            return True
    except OSError:
        return False


@functools.cache
def cores() -> int:
    """Those that this process may use, which in a container can be few of the machine's."""
    import loky  # The rest of this module serves hosts on which nothing is installed yet.

    return loky.cpu_count()


def tune() -> None:
    """Keeps compiled programs on disk, and freed memory for reuse. Call before importing JAX."""
    if is_writable(compilation_cache := cache_folder() / "xla"):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(compilation_cache))
    # One XLA program leaves cores idle between its operations. Two side by side fill the gaps.
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(min(os.cpu_count() or 1, CPU_DEVICES)))
    # Tracing a model and parsing labels make millions of lasting objects, which Python would
    # otherwise search for cycles again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    has_accelerator = any(map(importlib.util.find_spec, _ACCELERATOR_PACKAGES))
    if platform.libc_ver()[0] == "glibc" and not has_accelerator:
        # XLA's CPU runtime allocates its scratch space anew on every call. By default glibc hands
        # that back to the kernel each time, and the next step pays a page fault for every 4 kB.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
