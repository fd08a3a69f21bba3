from dataclasses import asdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from s4jax.data import schema
from s4jax.geometry.shapes import Bitmap, Polygons
from s4jax.structures import Example, Objects, Source

CLASSES = ("car", "café", "<b>")
FLOATS = st.floats(width=32, allow_nan=False) | st.just(np.nan)
PARTS = arrays(np.float32, st.tuples(st.integers(3, 6), st.just(2)), elements=FLOATS)
SHAPES = (
    st.none()
    | st.builds(Polygons, st.lists(PARTS, min_size=1, max_size=3).map(tuple))
    | st.builds(
        Bitmap,
        arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=11)),
        st.integers(-9, 999),
        st.integers(-9, 999),
    )
)


@st.composite
def examples(draw):
    count = draw(st.integers(0, 4))
    columns = {
        name: draw(
            arrays(
                blank.dtype,
                (count, *blank.shape[1:]),
                elements=FLOATS if blank.dtype == np.float32 else st.integers(0, 2),
            )
        )
        for name, blank in vars(Objects.of()).items()
        if name != "shapes"
    }
    objects = Objects.of(**columns, shapes=[draw(SHAPES) for _ in range(count)])
    source = st.builds(Source, st.text(), st.text(), st.integers(-1, 2**40), st.floats(0, 1e6))
    side = st.integers(1, 20_000)
    return Example(draw(st.binary()), draw(side), draw(side), draw(source), objects)


def plain(example):
    shapes = [shape and (type(shape), asdict(shape)) for shape in example.objects.shapes]
    columns = vars(example.objects)
    types = [column.dtype for column in columns.values()]
    return vars(example) | {"objects": columns | {"shapes": shapes}, "types": types}


@given(examples())
def test_every_field_survives(example):
    again = schema.parse(schema.serialise(example, CLASSES), "memory")
    np.testing.assert_equal(plain(again), plain(example))
    assert schema.serialise_labels(again) == schema.serialise_labels(example)
