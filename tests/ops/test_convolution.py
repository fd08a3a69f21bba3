import jax
import numpy as np
import pytest

from s4jax.ops import convolution


@pytest.mark.parametrize(
    ("height", "width", "inputs", "size", "stride"),
    [
        (16, 24, 5, 3, 1),
        (13, 21, 5, 3, 1),
        (7, 11, 80, 3, 1),
        (3, 5, 5, 3, 1),
        (9, 12, 5, 3, 2),
        (9, 12, 5, 1, 2),
        (9, 12, 80, 1, 1),
        (40, 45, 5, 1, 1),
        (10, 9, 5, 7, 2),
    ],
)
def test_every_form_is_the_plain_convolution(rng, height, width, inputs, size, stride):
    x = rng.normal(size=(2, height, width, inputs)).astype(np.float32)
    kernel = rng.normal(size=(size, size, inputs, 6)).astype(np.float32)

    def with_gradients(form):
        def run(x, kernel):
            y, backward = jax.vjp(lambda x, kernel: form(x, kernel, stride), x, kernel)
            return y, *backward(jax.numpy.cos(np.arange(y.size)).reshape(y.shape))

        return jax.jit(run)(x, kernel)

    pairs = zip(*map(with_gradients, (convolution.convolve, convolution.direct)), strict=True)
    for fast, plain in pairs:
        np.testing.assert_allclose(fast, plain, atol=2e-5 * np.abs(plain).max())


@pytest.mark.parametrize("side", [8, 9])
def test_padding_is_pytorchs(rng, side):
    torch = pytest.importorskip("torch")
    x = rng.random((1, side, side, 2), np.float32)
    kernel = rng.random((3, 3, 2, 4), np.float32)
    theirs = torch.tensor(x).permute(0, 3, 1, 2)
    convolved = torch.conv2d(theirs, torch.tensor(kernel).permute(3, 2, 0, 1), stride=2, padding=1)
    pooled = torch.max_pool2d(theirs, 3, 2, 1)
    np.testing.assert_allclose(
        convolution.convolve(x, kernel, 2), convolved.permute(0, 2, 3, 1), 1e-5
    )
    np.testing.assert_array_equal(convolution.max_pool(x), pooled.permute(0, 2, 3, 1))
