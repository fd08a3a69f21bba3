import numpy as np
import pytest

from s4jax.data import images
from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State

LABELS = "".join(
    f"<label><name>{name}</name><type>{kind}</type></label>"
    for name, kind in (("dog", "any"), ("night", "tag"), ("cat", "any"))
)
BOX = '<box label="cat" xtl="20" ytl="15" xbr="40" ybr="25"/>'
MASK = '<mask label="dog" rle="1, 2, 2, 1" left="4" top="5" width="3" height="2"/>'
POLYGON = '<polygon label="dog" points="10,10;20.5,10; 20,20"/>'


def changed(shape, attributes):
    return shape.replace("/>", f" {attributes}/>")


def image(*shapes, attributes='name="a.jpg" width="60" height="40"'):
    return f"<image {attributes}>{''.join(shapes)}</image>"


def xml(*parts, meta=""):
    task = f"<meta><task><labels>{LABELS}</labels>{meta}</task></meta>"
    return f"\ufeff<annotations>\r\n<version>1.1</version>{task}{''.join(parts)}</annotations>"


@pytest.fixture
def read(lay_out):
    return lambda *shapes: open_data(
        lay_out({"images/a.jpg": None, "annotations.xml": xml(image(*shapes))})
    )


def test_every_shape(read):
    ellipse = '<ellipse label="cat" cx="30" cy="20" rx="10" ry="5" rotation="90"/>'
    crowd = BOX.replace("/>", '><attribute name="is_crowd">true</attribute></box>')
    others = '<tag label="night"/><polyline label="dog" points="1,1;5,5"/>'
    dataset = read(crowd, changed(BOX, 'rotation="90"'), ellipse, POLYGON, MASK, others)
    objects = dataset.read(0).objects
    assert (dataset.classes, objects.classes.tolist()) == (("dog", "cat"), [1, 1, 1, 0, 0])
    turned = [25, 10, 35, 30]
    expected = [[20, 15, 40, 25], turned, turned, [10, 10, 20.5, 20], [5, 5, 7, 7]]
    np.testing.assert_allclose(objects.boxes, expected, atol=1e-4)
    np.testing.assert_allclose(objects.shapes[1].parts[0][0], [35, 10], atol=1e-4)
    assert objects.shapes[4].pixels.tolist() == [[True, True], [False, True]]
    assert objects.states.tolist() == [State.IGNORE, *[State.POSITIVE] * 4]
    assert [own.kind.split()[0] for own in dataset.problems] == ["<tag>", "<polyline>"]


def test_a_group_joins_outlines_of_one_label_but_not_boxes(read):
    first = [changed(own, 'group_id="1"') for own in (POLYGON, MASK, BOX, BOX)]
    objects = read(*first, *[changed(POLYGON, 'group_id="2"')] * 2).read(0).objects
    assert objects.classes.tolist() == [0, 1, 1, 0]
    assert objects.boxes[0].tolist() == [5, 5, 20.5, 20]
    mask = objects.shapes[0]
    assert (mask.x, mask.y) == (5, 5)
    assert mask.pixels[[0, 1, 7, 13], [0, 0, 13, 6]].tolist() == [True, False, True, False]
    assert len(objects.shapes[3].parts) == 2


def test_two_spellings_of_an_accent_are_one_class(read):
    dataset = read(BOX.replace("cat", "caf\u00e9"), BOX.replace("cat", "cafe\u0301 "))
    assert dataset.read(0).objects.classes.tolist() == [2, 2]


def test_labels_refer_to_the_upright_image(lay_out, picture):
    labels = xml(image(BOX, attributes='name="a.jpg" width="40" height="60"'))
    source = lay_out({"a.jpg": picture(orientation=6), "job 7.xml": labels})
    for path in (source, source / "job 7.xml"):
        assert open_data(path).read(0).objects.boxes.tolist() == [[20, 15, 40, 25]]


def test_a_projects_subsets_are_splits(lay_out, tmp_path):
    parts = [image(attributes=f'name="a.jpg" subset="{own}"') for own in ("Train", "Test")]
    files = dict.fromkeys(["images/Train/a.jpg", "images/Test/a.jpg"])
    source = lay_out(files | {"annotations.xml": xml(*parts)})
    assert "1 x image has no shapes" in str(import_data(source, tmp_path / "out", split="Test"))
    assert open_data(tmp_path / "out").read(0).image == (source / "images/Test/a.jpg").read_bytes()
    (source / "images/Test/a.jpg").unlink()
    with pytest.raises(InputError, match="its image 'a' is missing"):
        import_data(source, tmp_path / "other", split="Test")


def track(stop=8):
    shapes = changed(BOX, 'frame="4" outside="0"') + changed(BOX, 'frame="6" outside="1"')
    meta = f"<start_frame>2</start_frame><stop_frame>{stop}</stop_frame><source>v.avi</source>"
    return xml(
        f'<track id="3" label="dog">{shapes}</track>',
        meta=f"{meta}<frame_filter>step=2</frame_filter>",
    )


def test_tracks_cover_only_the_tasks_frames(lay_out, footage):
    dataset = open_data(lay_out({"v.avi": footage, "annotations.xml": track()}))
    assert [int(images.decode(own.image).mean() // 8) for own in dataset] == [2, 4, 6, 8]
    assert [own.objects.tracks.tolist() for own in dataset] == [[], [3], [], []]
    with pytest.raises(InputError, match=r"those of v\.avi are 0 to 29"):
        open_data(lay_out({"annotations.xml": track(stop=30)}))


def test_tracks_on_saved_frames(lay_out):
    frames = dict.fromkeys(f"images/frame_00000{number}.PNG" for number in (2, 4, 8))
    dataset = open_data(lay_out(frames | {"annotations.xml": track()}))
    assert [own.objects.classes.tolist() for own in dataset] == [[], [0], []]


def test_a_video_exported_for_images(lay_out, footage, tmp_path):
    labels = xml(image(BOX, attributes='id="5" name="frame_000005" width="64" height="48"'))
    source = lay_out({"v.avi": footage, "v.xml": labels})
    import_data(source / "v.avi", tmp_path / "out", labels=source / "v.xml")
    assert [(own.source.frame, len(own.objects)) for own in open_data(tmp_path / "out")] == [(5, 1)]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (BOX.replace("20", "2,5"), "<box> has xtl='2,5'"),
        (BOX.replace("cat", ""), "<box> has no label"),
        (POLYGON.replace(";", ","), "expected points="),
        (MASK.replace("1, 2,", "1, 3,"), "its rle is not run lengths that fill 3x2"),
        (MASK.replace('"3"', '"2000000000"'), "no image can hold"),
    ],
)
def test_broken_shapes(read, shape, cause):
    with pytest.raises(InputError, match=f"image 'a.jpg', shape 2: {cause}"):
        read(BOX, shape)
