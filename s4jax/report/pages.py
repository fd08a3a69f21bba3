"""Filling a template. Whatever it is given stays text."""

from typing import Any

import jinja2
from etils import epath

from s4jax import files
from s4jax.report.drawing import STATE_COLOURS
from s4jax.report.pictures import words


def write(path: epath.Path, template: str, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("s4jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, points=points, thousands="{:,}".format)
    colours = {words(state): colour for state, colour in STATE_COLOURS.items()}
    page = templates.get_template(template).render(colours=colours, **values)
    files.publish(path, page.encode(errors="replace"))


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"
