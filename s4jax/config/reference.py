"""The manual's page of settings, made from their definitions.

python -m s4jax.config.reference > docs/configuration.md
"""

import ast
import dataclasses
import inspect
import itertools
import typing
from collections.abc import Iterator
from typing import Any

from s4jax.config.fields import Config

_HEAD = """# Configuration

`python -m s4jax.config.reference` makes this page from `s4jax/config/fields.py`. The defaults are
Detectron2's R50-FPN, and [a preset](training.md#configs) changes some of them. Override any field
like this: `--config.train.steps=500`.
"""
_BOUNDS = {"gt": "above", "ge": "from", "lt": "below", "le": "up to", "multiple_of": "in steps of"}


def page() -> str:
    sections = [
        (f"`{field.name}`", field.type)
        for field in dataclasses.fields(Config)
        if dataclasses.is_dataclass(field.type)
    ]
    return "\n".join([_HEAD, *(_section(*each) for each in [("General", Config), *sections])])


def _section(title: str, kind: Any) -> str:
    about = "" if kind is Config else f"{inspect.getdoc(kind)}\n\n"
    rows = "".join(f"| {' | '.join(row)} |\n" for row in _rows(kind))
    return f"## {title}\n\n{about}| Field | Default | Values | Meaning |\n|---|---|---|---|\n{rows}"


def _rows(kind: Any) -> Iterator[tuple[str, ...]]:
    """Python does not keep the string that follows a field, so it is read from the source."""
    definition: Any = ast.parse(inspect.getsource(kind)).body[0]
    meanings = {
        ast.unparse(field.target): " ".join(ast.literal_eval(text.value).split())
        for field, text in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }
    for field in dataclasses.fields(kind):
        if not dataclasses.is_dataclass(field.type):
            default = f"`{field.default!r}`"
            yield f"`{field.name}`", default, _values(field.type), meanings[field.name]


def _values(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return ", ".join(f"`{each}`" for each in parts)
    if origin is typing.Annotated:
        limits = (limit for extra in parts[1:] for limit in getattr(extra, "metadata", ()))
        stated = itertools.product(limits, _BOUNDS.items())
        words = (f"{word} {getattr(x, key)}" for x, (key, word) in stated if hasattr(x, key))
        return " ".join([_values(parts[0]), *words])
    if origin is tuple:
        return f"{'some' if ... in parts else len(parts)} of: {_values(parts[0])}"
    return " or ".join(map(_values, parts)) if parts else hint.__name__.removesuffix("Type")


if __name__ == "__main__":
    print(page(), end="")
