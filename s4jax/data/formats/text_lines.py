"""The lines of a label or result file."""

from etils import epath

from s4jax.data.formats import limits
from s4jax.errors import InputError


def read(path: epath.Path, limit: int = limits.MAX_SMALL_FILE) -> list[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    try:
        text = limits.read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text: {error}") from error
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text: it holds zero bytes, as UTF-16 does")
    # Counting "\n" alone numbers the lines as an editor does, even where they end in CR CR LF.
    return [
        (number, line)
        for number, row in enumerate(text.split("\n"), start=1)
        for line in row.split("\r")
        if line.strip()
    ]
