import pathlib
import re

from s4jax.config import defaults, reference
from s4jax.config.loading import flatten

ROOT = pathlib.Path(__file__).parents[2]


def test_the_manual_has_the_present_page():
    assert (ROOT / "docs/configuration.md").read_text() == reference.page()


def test_every_field_is_read_somewhere():
    sources = (path for path in (ROOT / "s4jax").rglob("*.py") if path.parent.name != "configs")
    read = {name for path in sources for name in re.findall(r"\.(\w+)", path.read_text())}
    assert {path.rpartition(".")[2] for path in flatten(defaults().to_dict())} <= read
