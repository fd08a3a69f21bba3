from s4jax.data.formats.tree import natural_key


def test_numbers_sort_by_value():
    names = ["2", "10", "a", "a02", "a2", "a2.b", "a2b1", "a2b10", "a10", "a 1", "a.jpg", "ab"]
    assert sorted(set(names), key=natural_key) == names
