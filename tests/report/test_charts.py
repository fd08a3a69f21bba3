import base64
from xml.etree import ElementTree

from s4jax.report import charts


def test_names_stay_text_and_a_long_curve_stays_small():
    curve = [(step, step % 7) for step in range(20_000)]
    names = {r"$\foo$", "<script>", "_x"}
    svg = base64.b64decode(charts.by_step(dict.fromkeys(names, curve), "loss"))
    assert names <= set(ElementTree.fromstring(svg).itertext())
    assert len(svg) < 50_000
