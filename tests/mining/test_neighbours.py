import numpy as np

from s4jax.mining.neighbours import Neighbours


def test_blocks_of_any_size_give_what_one_sort_gives():
    rng = np.random.default_rng(0)
    queries, pool = rng.normal(size=(7, 16)), rng.normal(size=(500, 16))
    neighbours = Neighbours(queries, depth=5)
    for rows in np.split(np.arange(500), [0, 1, 3, 3, 200, 499]):
        neighbours.add(pool[rows], rows)
    expected = np.argsort(-queries @ pool.T)[:, :5]
    np.testing.assert_array_equal(neighbours.shortlists(), expected)


def test_a_pool_smaller_than_the_depth_is_listed_whole():
    neighbours = Neighbours(np.eye(2), depth=4)
    neighbours.add(np.array([[-1, 0], [0.6, -0.8]]), np.array([10, 20]))
    assert [rows.tolist() for rows in neighbours.shortlists()] == [[20, 10], [10, 20]]
