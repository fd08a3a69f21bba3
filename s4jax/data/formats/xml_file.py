"""XML label files. The parser itself refuses entities that multiply a file's size."""

import re
from xml.etree import ElementTree

import numpy as np
from etils import epath

from s4jax.data.formats import limits
from s4jax.errors import InputError

_ENCODING_DECLARATION = re.compile(rb"""(?:\xef\xbb\xbf)?<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")


def read(path: epath.Path, tag: str, kind: str, limit: int) -> ElementTree.Element:
    """`kind` is what a message calls a file whose root is `tag`."""
    content = limits.read_bytes(path, limit)
    declaration = _ENCODING_DECLARATION.match(content)
    try:
        # Expat implements no multi-byte encoding except UTF-8 and UTF-16, so Python decodes.
        root = ElementTree.fromstring(
            content.decode(declaration[1].decode()) if declaration else content
        )
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not valid XML: {error}") from error
    if root.tag != tag:
        raise InputError(f"{path}: not {kind}: it starts with <{root.tag}>, not <{tag}>")
    return root


def number(element: ElementTree.Element, key: str, place: str) -> float:
    text = element.get(key, "")
    try:
        return float(np.asarray_chkfinite(text, float))
    except ValueError as error:
        raise InputError(f"{place}: <{element.tag}> has {key}={text!r}, not a number") from error


def integer(element: ElementTree.Element, key: str, place: str) -> int:
    value = number(element, key, place)
    if not value.is_integer() or abs(value) >= 2**31:
        raise InputError(f"{place}: its {key} is {element.get(key)!r}, not a 32-bit integer")
    return int(value)
