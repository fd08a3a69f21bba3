import pytest

from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError
from s4jax.structures import State


def sequence(name, labels, frames=(1, 2, 3)):
    files = {f"{name}/img1/{number:06d}.jpg": None for number in frames}
    return files | ({} if labels is None else {f"{name}/gt/gt.txt": labels})


def test_sequences_of_either_edition(lay_out, tmp_path):
    mot15 = "\ufeff1, 4, 2, 3, 10.5, 20, 1, 7, 3, 0\r\n\r\n3,4,2,3,10,20,0,-1,-1,-1,,\r\n"
    kinds = [(1, 1), (0, 1), (0, 7), (0, 3), (0, 9)]
    mot16 = "".join(f"2,{n},2,3,10,20,{flag},{kind},0.5\n" for n, (flag, kind) in enumerate(kinds))
    source = lay_out(sequence("a", mot15) | sequence("b", mot16) | sequence("c", None))
    dataset = open_data(source)
    assert dataset.classes == ("person",)
    assert [(each.source.file, each.source.frame) for each in dataset][2:4] == [
        ("a/img1", 2),
        ("b/img1", 0),
    ]
    states = [each.objects.states.tolist() for each in dataset]
    assert states == [[0], [], [State.IGNORE], [], [0, State.IGNORE, State.IGNORE], []]
    assert dataset.read(0).objects.boxes.tolist() == [[2, 3, 12.5, 23]]
    assert dataset.read(4).objects.tracks.tolist() == [0, 1, 2]
    assert dataset.read(0).image == (source / "a/img1/000001.jpg").read_bytes()
    assert [own.count for own in dataset.problems if "occluder" in own.kind] == [2]
    assert sum("no labels" in own.kind for own in dataset.problems) == 3
    assert len(open_data(source / "a")) == 3
    assert import_data(source, tmp_path / "pool", unlabelled=True).images == 9


def test_a_video_labelled_at_another_size(lay_out, footage, tmp_path):
    source = lay_out({"clip.avi": footage, "boxes.txt": "2,1,80,60,20,30,1,-1,-1,-1"})
    clip, labels, out = source / "clip.avi", source / "boxes.txt", tmp_path / "out"
    with pytest.raises(InputError, match=r"line 1: .* outside a frame of 64x48.*--frame_size"):
        import_data(clip, out, labels=labels)
    import_data(clip, out, labels=labels, frame_size=(144, 128))
    assert open_data(out).read(1).objects.boxes[0] == pytest.approx([40, 20, 50, 30])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0,1,2,3,10,20,1,1,1", "has no frame 0; its frames are 1 to 3"),
        ("4,1,2,3,10,20,1,1,1", "has no frame 4"),
        ("1.5,1,2,3,10,20,1,1,1", "integers"),
        ("1,1,2,3,10", "seven numbers"),
        ("1,1,2,3,10,20,1", "has 7 columns"),
        ("1,1,2,3,10,20,1,car,1", "the class is 'car'"),
        ("1,1,2,3,10,20,0.7,1,1", "detections rather than ground truth"),
    ],
)
def test_broken_lines(lay_out, line, cause):
    with pytest.raises(InputError, match=rf"gt\.txt, line 2: .*{cause}"):
        open_data(lay_out(sequence("a", f"1,1,2,3,10,20,1,1,1\n{line}")))


def test_an_empty_file_is_no_background_clip(lay_out):
    with pytest.raises(InputError, match=r"gt\.txt: holds no boxes"):
        open_data(lay_out(sequence("a", "\n")))


def test_a_missing_image_shifts_no_labels(lay_out):
    with pytest.raises(InputError, match=r"000003\.jpg: expected frame 2"):
        open_data(lay_out(sequence("a", "", frames=(1, 3))))


def test_the_real_clip(real_data, tmp_path):
    clip, labels = (real_data / "street-video" / name for name in ("adl-rundle-6.mp4", "gt.txt"))
    with pytest.raises(InputError, match="--frame_size"):
        import_data(clip, tmp_path, labels=labels)
    import_data(clip, tmp_path, labels=labels, frame_size=(1080, 1920), rows=slice(0, 30, 14))
    dataset = open_data(tmp_path)
    assert [each.source.frame for each in dataset] == [0, 14, 28]
    assert dataset.read(0).objects.boxes[0] * 1.5 == pytest.approx([1703, 385, 1860, 724])


def test_a_class_list_names_the_eighth_column(lay_out):
    labels = "1,1,2,3,10,20,1,1,1.0\n1,2,2,3,10,20,1,2,1.0\n2,3,2,3,10,20,0,3,1.0\n"
    files = sequence("a", labels) | {"a/gt/labels.txt": "van\nbus\ntram"}
    files |= sequence("b", "1,1,2,3,10,20,1,1,1.0") | {"b/gt/labels.txt": "tram"}
    dataset = open_data(lay_out(files))
    assert dataset.classes == ("van", "bus", "tram")
    assert [dataset.read(row).objects.classes.tolist() for row in (0, 1, 3)] == [[0, 1], [2], [2]]
    assert dataset.read(1).objects.states.tolist() == [State.IGNORE]
    with pytest.raises(InputError, match=r"line 2: the class is '2', but labels\.txt lists"):
        open_data(lay_out({"a/gt/labels.txt": "van"}))


def test_visdrone_categories_are_not_read_as_world_coordinates(lay_out):
    with pytest.raises(InputError, match=r"gt\.txt: .*VisDrone"):
        open_data(lay_out(sequence("a", "1,1,2,3,10,20,1,1,0,0\n1,2,2,3,10,20,1,4,0,2")))


def test_a_missing_image_with_a_prefixed_name_is_rejected(lay_out):
    files = {f"img1/frame_{number}.jpg": None for number in (0, 1, 3)}
    with pytest.raises(InputError, match=r"frame_3\.jpg: the frames between frame_1\.jpg"):
        open_data(lay_out(files | {"gt/gt.txt": "1,1,2,3,10,20,1,1,1"}))
