"""`fit_to_canvas` and `masks.paste` in JAX, for images whose size is unknown when it is traced."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt8

_ONE = 2048  # OpenCV interpolates in fixed point.


def fit_size(size: Int[Array, " 2"], short_side: int, long_side: int) -> Int[Array, " 2"]:
    """`canvas.fit_size` in whole numbers, since float32 would round some sizes the other way."""
    by_short = _rounded(size * short_side, size.min())
    return jnp.minimum(by_short, _rounded(size * long_side, size.max())).clip(1)


def resize(
    image: UInt8[Array, "height width 3"], size: Int[Array, " 2"], side: int
) -> UInt8[Array, "side side 3"]:
    """The image at `size`, in the top left of a black square. OpenCV's INTER_AREA where that
    shrinks it by more than half, and else its INTER_LINEAR."""
    methods = (functools.partial(method, side=side) for method in (_by_area, _linear))
    resized = jax.lax.cond(2 * size[1] < jnp.asarray(image.shape[1]), *methods, image, size)
    down, across = jnp.arange(side) < size[:, None]
    return jnp.where((down[:, None] & across)[..., None], resized, 0)


def paste(
    image: UInt8[Array, "height width 3"], box: Float[Array, " 4"], mask: Float[Array, "side side"]
) -> Bool[Array, "height width"]:
    """The image's pixels on which a mask stretched over `box` passes one half."""

    def weights(length: int, start: Array, end: Array) -> Array:
        pixels = jnp.arange(length)
        at = (pixels + 0.5 - start) * len(mask) / (end - start) - 0.5
        inside = (pixels >= jnp.floor(start)) & (pixels < jnp.ceil(end))
        return (1 - abs(at[:, None] - jnp.arange(len(mask)))).clip(0) * inside[:, None]

    down, across = weights(image.shape[0], *box[1::2]), weights(image.shape[1], *box[::2])
    return jnp.einsum("yi,ij,xj->yx", down, mask, across, precision="highest") >= 0.5


def _rounded(numerator: Array, denominator: Array) -> Array:
    """Halves go to the even neighbour, as in Python."""
    whole, rest = jnp.divmod(numerator, denominator)
    return whole + (2 * rest + whole % 2 > denominator)


def _linear(image: Array, size: Array, side: int) -> UInt8[Array, "side side 3"]:
    """Drops low bits where OpenCV does, or a tenth of the values would be one level higher."""

    def terms(x: Array, axis: int) -> list[Array]:
        before, after = jnp.asarray(x.shape[axis]), size[axis]
        whole, rest = jnp.divmod((2 * jnp.arange(side) + 1) * before - after, 2 * after)
        share = jnp.round((whole + rest / (2 * after)) * _ONE).astype(jnp.int32) - whole * _ONE
        return [
            jnp.take(x, at, axis, mode="clip") * jnp.expand_dims(weight, range(1, 3 - axis))
            for at, weight in ((whole.clip(0), _ONE - share), (whole + 1, share))
        ]

    left, right = terms(image, axis=1)
    above, below = terms((left + right) >> 4, axis=0)
    return (((above >> 16) + (below >> 16) + 2) >> 2).astype(jnp.uint8)


def _by_area(image: Array, size: Array, side: int) -> UInt8[Array, "side side 3"]:
    def shrink_rows(x: Array, after: Array) -> Array:
        # Lengths are scaled so that an old row is `after` long, and a new one `before`.
        before = jnp.asarray(x.shape[0])
        start = jnp.arange(side) * before

        def add(tap: Array, total: Array) -> Array:
            old = start // after + tap
            end = jnp.minimum(start + before, (old + 1) * after)
            shared = end - jnp.maximum(start, old * after)
            return total + (shared.clip(0) / before)[:, None, None] * x[old.clip(0, before - 1)]

        return jax.lax.fori_loop(0, before // after + 2, add, jnp.zeros((side, *x.shape[1:])))

    columns = shrink_rows(shrink_rows(image, size[0]).swapaxes(0, 1), size[1])
    return jnp.round(columns.swapaxes(0, 1)).astype(jnp.uint8)
