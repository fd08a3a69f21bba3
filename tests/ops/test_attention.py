import jax
import numpy as np
import pytest

from s4jax.ops.attention import attend_in_windows


@pytest.mark.parametrize(
    ("window_size", "row_groups", "column_groups"),
    [
        (7, [range(4)], [range(7)]),
        (4, [range(4)], [range(4), range(4, 7)]),
        (3, [range(2), range(2, 4)], [range(3), range(3, 6), range(6, 7)]),
    ],
)
def test_each_window_attends_to_itself_and_the_prefix(window_size, row_groups, column_groups):
    qkv = np.random.default_rng(0).normal(size=(2, 2 + 4 * 7, 3 * 8)).astype("f4")
    expected, window_count = np.zeros((2, 30, 8)), len(row_groups) * len(column_groups)
    for rows in row_groups:
        for columns in column_groups:
            indices = [0, 1, *(2 + 7 * row + column for row in rows for column in columns)]
            parts = qkv[:, indices].reshape(2, -1, 3, 2, 4).transpose(2, 0, 1, 3, 4)
            outputs = np.reshape(jax.jit(jax.nn.dot_product_attention)(*parts), (2, -1, 8))
            expected[:, indices[2:]] = outputs[:, 2:]
            expected[:, :2] += outputs[:, :2] / window_count
    np.testing.assert_allclose(attend_in_windows(qkv, 2, (4, 7), window_size), expected, atol=1e-5)
