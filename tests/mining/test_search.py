import numpy as np
import pytest
from etils import epath

from benchmarks.generated import blotches, example
from s4jax.data import images
from s4jax.data.dataset import from_examples
from s4jax.mining import descriptors, duplicates
from s4jax.mining.search import search


class MeanColour:
    """Counts the pictures that it embeds, and is interrupted past `limit`."""

    def __init__(self, limit=np.inf):
        self.count, self.limit = 0, limit

    def __call__(self, pictures):
        self.count += len(pictures)
        if self.count > self.limit:
            raise KeyboardInterrupt
        colours = pictures.mean((1, 2))
        return colours / np.linalg.norm(colours, axis=1, keepdims=True)


def tinted(name, greens):
    """Unrelated red images. Those with the least green are nearest to a pure red query."""
    greys = (images.decode(x.image)[..., :1] for x in blotches(name, len(greens)))
    pairs = zip(greys, greens, strict=True)
    return [example(name, (grey * [1, green, 0]).astype("u1")) for grey, green in pairs]


def scaled(original, scale):
    return example("copy", images.decode(original.image), scale, 80)


def run(folder, query, pool, exclude=(), quota=3, embed=None):
    describe = descriptors.Describer(embed or MeanColour(), "key", epath.Path(folder))
    query, pool, *exclude = (from_examples("data", x, ()) for x in (query, pool, *exclude))
    return search(describe, query, pool, exclude, quota)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(descriptors, "PART_IMAGES", 4)


def test_each_query_takes_its_nearest_and_shared_images_come_once(tmp_path):
    pool = tinted("pool", np.arange(11) / 10)
    found = run(tmp_path, tinted("query", [0, 0.1, 1]), pool)
    assert (found.rows, found.copies, found.repeats) == ([0, 1, 2, 8, 9, 10], {}, {})


def test_duplicates_take_no_place_in_the_quota_and_the_largest_repeat_is_kept(tmp_path):
    query, val = tinted("query", [0]), tinted("val", [1, 0])
    pool = tinted("pool", [0.1, 0.2, 0.3, 0.4])
    pool += [scaled(pool[0], 2), scaled(query[0], 1.5), *[scaled(val[1], 0.75)] * 30]
    found = run(tmp_path, query, pool, [val])
    assert (found.rows, found.repeats) == ([1, 2, 4], {0: 4})
    originals = {row: (len(data), original) for row, (data, original) in found.copies.items()}
    assert originals == {5: (1, 0)} | dict.fromkeys(range(6, 36), (2, 1))


def test_a_second_attempt_embeds_only_the_parts_that_are_missing(tmp_path):
    query, pool = tinted("query", [1]), tinted("pool", np.arange(11) / 10)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, query, pool, embed=MeanColour(limit=9))
    embed = MeanColour()
    assert run(tmp_path, query, pool, embed=embed).rows == [8, 9, 10]
    assert embed.count == 3


def test_a_cache_of_another_kind_of_thumbnail_is_not_used(tmp_path, monkeypatch):
    query, pool, embed = tinted("query", [1]), tinted("pool", [0, 1]), MeanColour()
    run(tmp_path, query, pool)
    monkeypatch.setattr(duplicates, "VERSION", 0)
    run(tmp_path, query, pool, embed=embed)
    assert embed.count == 3
