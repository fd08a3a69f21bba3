import base64
import re

import numpy as np

from s4jax.data import images
from s4jax.data.dataset import from_examples
from s4jax.report.gallery import write_gallery
from s4jax.structures import Example, Objects, Source

SCRIPT = '"><script>alert(1)</script>'


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    red = images.encode(np.full((100, 1280, 3), (200, 0, 0), np.uint8))
    objects = Objects.of([[10, 10, 50, 50]])
    examples = [Example(red, 100, 1280, Source(f"{SCRIPT}{i}.jpg"), objects) for i in range(9)]
    dataset = from_examples(SCRIPT, examples, (SCRIPT, "b"))
    write_gallery(tmp_path / "page.html", dataset, f"classes: {SCRIPT}", count=3)
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page
    assert re.findall(r"&lt;/script&gt;(\d)\.jpg <small>", page) == ["0", "4", "8"]
    sources = re.findall(r'src="data:image/jpeg;base64,(.*?)"', page)
    assert len(sources) == page.count("src=") == 3
    thumbnail = images.decode(base64.b64decode(sources[0]))
    assert thumbnail.shape == (50, 640, 3)
    np.testing.assert_allclose(thumbnail[25, 600], (200, 0, 0), atol=5)
