"""Words as Bash reads them back, byte for byte."""

import os
import shlex
from collections.abc import Iterable


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def quote(word: str) -> str:
    """Always one line: sbatch refuses a CRLF, and takes some lines of a script for directives."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(escaped)}'"
