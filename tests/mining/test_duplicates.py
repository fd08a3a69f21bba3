import cv2
import numpy as np
import pytest

from benchmarks.generated import example
from benchmarks.retrieval import COPIES
from s4jax.data import images
from s4jax.mining.duplicates import Originals, repeats, thumbnail


def scene(seed, shape=(240, 320)):
    """Detail at several scales, as a photograph has."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(size=(n, n, 3)), shape[::-1], interpolation=cv2.INTER_CUBIC)
        for n in (3, 6, 12)
    ]
    return np.clip(128 + 35 * sum(layers), 0, 255).astype(np.uint8)


def thumbnails(pictures):
    return np.stack([thumbnail(picture) for picture in pictures])


def rough(picture):
    return images.decode(example("", picture, 0.25, 20).image)


def barred(picture, colour, rows=(0, 0), columns=(0, 0)):
    return cv2.copyMakeBorder(picture, *rows, *columns, cv2.BORDER_CONSTANT, value=colour)


BORDERS = {
    "black sides": lambda x: barred(x, (0, 0, 0), columns=(300, 300)),
    "white letterbox": lambda x: barred(x, (255, 255, 255), rows=(150, 150)),
    "one blue bar": lambda x: barred(x, (0, 0, 200), rows=(0, 200)),
    "nested": lambda x: barred(barred(x, (255,) * 3, rows=(60, 60)), (0,) * 3, columns=(90, 90)),
}


def copied_by(originals, pictures):
    """The embeddings say that each picture is most like the original at its own position."""
    vectors = np.eye(len(originals))
    known = Originals(thumbnails(originals), vectors)
    return known.copied_by(thumbnails(pictures), vectors[: len(pictures)]).tolist()


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_names_its_original(kind, count):
    scale, quality, edit = COPIES[kind]
    originals = [scene(seed) for seed in range(count)]
    copies = [images.decode(example("", edit(x), scale, quality).image) for x in originals]
    assert copied_by(originals, copies) == list(range(count))


def test_other_images_are_not_copies_whatever_their_embeddings_say():
    pictures = [scene(seed) for seed in range(60)]
    assert copied_by(pictures[:30], pictures[30:]) == [-1] * 30


def test_among_views_from_one_camera_only_a_true_copy_counts():
    rng, views = np.random.default_rng(0), [scene(0) for _ in range(13)]
    for view in views:
        for centre in rng.integers(20, 220, (2, 2)).tolist():
            cv2.circle(view, centre, 12, (0, 0, 0), -1)
    new, copy = views[12], images.decode(example("", views[5], 0.5, 75).image)
    assert copied_by(views[:12], [new, copy]) == [-1, 5]
    assert copied_by([views[0], *map(scene, range(1, 12))], [new]) == [0]


def test_an_original_that_is_listed_many_times_is_still_found():
    assert copied_by([scene(0)] * 12, [scene(0)[::2, ::2]]) == [0]


@pytest.mark.parametrize("kind", BORDERS)
def test_a_border_neither_makes_a_copy_nor_hides_one(kind):
    plain = [scene(seed) for seed in range(24)]
    framed = [images.decode(example("", BORDERS[kind](x), 1, 60).image) for x in plain]
    originals = framed[:3] + plain[3:12]
    assert copied_by(originals, framed[12:]) == [-1] * 12
    assert repeats([np.arange(12)], thumbnails(originals)) == {}
    assert copied_by(originals, plain[:3] + framed[3:12]) == list(range(12))


def test_a_border_that_is_found_in_only_one_of_two_copies_hides_neither():
    clean = BORDERS["white letterbox"](scene(0))
    marked = clean.copy()
    marked[[0, -1], ::2] = 200
    assert np.array_equal(*thumbnail(marked)) and not np.array_equal(*thumbnail(clean))
    assert copied_by([clean], [marked]) == copied_by([marked], [clean]) == [0]


def test_a_rough_copy_from_a_burst_is_found_but_not_a_frame_in_which_something_moved():
    rng, stills = np.random.default_rng(0), [scene(seed) // 2 + 64 for seed in range(4)]
    bursts = [x + rng.integers(4, size=x.shape, dtype="u1") for _ in range(8) for x in stills]
    found = copied_by(bursts, [rough(x) for x in stills])
    assert all(original in range(still, 32, 4) for still, original in enumerate(found))
    moved = [cv2.circle(x.copy(), (100, 100), 6, (0, 0, 0), -1) for x in stills]
    assert copied_by(bursts, moved) == [-1] * 4


def test_blank_images_match_each_other_and_nothing_else():
    blank = np.full((1, 1, 3), 200, np.uint8)
    assert copied_by([scene(0), blank], [blank, scene(1)]) == [1, -1]


def test_the_preferred_image_stands_for_its_repeats_in_every_group():
    pictures = [scene(0), scene(1), scene(0)[:, ::-1], scene(0)[::2, ::2], scene(1)]
    groups = [np.array([2, 1, 0]), np.array([3, 2]), np.array([4]), np.array([], int)]
    assert repeats(groups, thumbnails(pictures)) == {0: 2, 3: 2}


def test_a_slow_pan_is_thinned_but_does_not_collapse():
    wide = np.hstack([scene(0), scene(1)])
    frames = thumbnails(wide[:, left : left + 320] for left in range(0, 120, 2))
    found = repeats([np.array([n, n + 1]) for n in range(59)], frames)
    assert found == {n + 1: n for n in range(0, 60, 2)}
