"""What may become of a valid file."""

import re

from hypothesis import strategies as st

_NUMBERS = [b"0", b"-1", b"0.5", b"1e9", b"1e39", b"1e308", b"nan", b"inf", b"9" * 5000, b"1_0"]
_MARKS = [b"", b",", b" ", b"\n", b'"', b"[", b"\0", b"\xff", "²".encode(), b"\\", b"/", b"x"]


@st.composite
def _edited(draw, content):
    """A few words or marks are replaced. Most of the file stays valid, so parsing gets far."""
    pieces = re.findall(rb"[\w.]+|.", content, re.DOTALL)
    rows = range(len(pieces))
    numbers = [row for row in rows if pieces[row][:1].isdigit()] or rows
    edit = st.tuples(st.sampled_from(numbers), st.sampled_from(_NUMBERS)) | st.tuples(
        st.sampled_from(rows), st.sampled_from(_MARKS + pieces) | st.binary(max_size=3)
    )
    for row, piece in draw(st.lists(edit, min_size=1, max_size=3)):
        pieces[row] = piece
    return b"".join(pieces)


def damaged(content):
    """Edited, cut short, or any bytes at all."""
    cut = st.integers(0, len(content)).map(lambda length: content[:length])
    return st.one_of(_edited(content), _edited(content), _edited(content), cut, st.binary())
