import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from s4jax import config
from s4jax.data.dataset import from_examples
from s4jax.data.holdout import hold_out
from s4jax.structures import Example, Objects, Source


def labelled(images):
    """From pairs of an image's content and its objects' classes."""
    examples = (
        Example(bytes([image]), 9, 9, Source(str(i)), Objects.of([[0, 0, 5, 5]] * len(own), own))
        for i, (image, own) in enumerate(images)
    )
    return from_examples("x", examples, "abc")


def images_with(data, label):
    return len({example.image for example in data if label in example.objects.classes})


@given(st.lists(st.lists(st.integers(0, 2), max_size=3), min_size=10, max_size=30), st.data())
def test_the_parts_share_no_image_and_every_class_keeps_half_of_its_own(classes, data):
    copies = data.draw(st.lists(st.integers(0, len(classes) - 1), max_size=4))
    whole = labelled([(i, classes[i]) for i in [*range(len(classes)), *copies]])
    train, val = hold_out(whole, 0.5)
    if val is None:
        assert train is whole
        return
    assert val.index["positives"].any()
    assert not np.isin(val.index["digest"], train.index["digest"]).any()
    assert {*train.index["digest"], *val.index["digest"]} == {*whole.index["digest"]}
    for label in range(3):
        assert 2 * images_with(train, label) >= images_with(whole, label)


def create_stills(count):
    objects = Objects.of([[0, 0, 5, 5]])
    examples = (Example(str(i).encode(), 9, 9, Source(str(i)), objects) for i in range(count))
    return from_examples("x", examples, "a")


def create_clips(**lengths):
    sources = [Source(name, frame=i) for name, length in lengths.items() for i in range(length)]
    objects = Objects.of([[0, 0, 5, 5]])
    return from_examples("x", (Example(str(x).encode(), 9, 9, x, objects) for x in sources), "a")


def get_sources(dataset):
    return {example.source for example in dataset}


def test_the_share_is_approximately_met_and_may_be_zero():
    assert len(hold_out(create_stills(1000), 0.2)[1]) == pytest.approx(200, abs=30)
    assert len(hold_out(create_stills(25), 0.2)[1]) >= 5
    whole = create_stills(50)
    assert hold_out(whole, 0) == hold_out(whole, 0.08) == (whole, None)


def test_added_images_move_no_image_to_the_other_side():
    splits = [hold_out(create_stills(count), 0.2) for count in range(50, 300, 25)]
    for before, after in itertools.pairwise(splits):
        assert all(get_sources(a) <= get_sources(b) for a, b in zip(before, after, strict=True))


def test_clip_is_split_into_blocks_with_a_gap():
    train, val = hold_out(create_clips(street=525), 0.2)
    train_frames, val_frames = ([x.frame for x in get_sources(part)] for part in (train, val))
    assert np.abs(np.subtract.outer(train_frames, val_frames)).min() > 15
    assert 45 <= len(val) <= 120
    assert len(train) >= 525 - len(val) - 60
    _, longer_val = hold_out(create_clips(street=900, park=300), 0.2)
    assert get_sources(val) <= get_sources(longer_val)
    assert not get_sources(train) & get_sources(longer_val)


def test_short_clips_are_split_whole():
    train, val = hold_out(create_clips(**{f"clip-{i}": 20 for i in range(10)}), 0.2)
    assert not {x.file for x in get_sources(train)} & {x.file for x in get_sources(val)}
    assert len(train) + len(val) == 200


@pytest.mark.parametrize("prefix", ["", "images/0a1b2c3d__"])
def test_reviewed_frames_alone_are_split_into_blocks_with_a_gap(prefix):
    objects = Objects.of([[0, 0, 5, 5]])
    sources = [Source(f"{prefix}{i:03d}-street_{i:06d}.jpg", id=str(i)) for i in range(200)]
    reviewed = from_examples("x", (Example(x.id.encode(), 9, 9, x, objects) for x in sources), "a")
    train_frames, val_frames = (
        [int(x.source.id) for x in part] for part in hold_out(reviewed, 0.2)
    )
    assert np.abs(np.subtract.outer(train_frames, val_frames)).min() > 15


@pytest.mark.parametrize("name", ["15vid", "backpack", "chair", "ic15", "mlt17", "td500", "voc"])
def test_paper_presets_train_on_the_whole_training_set(name):
    whole = create_stills(50)
    assert hold_out(whole, config.load(f"paper_{name}").held_out) == (whole, None)
