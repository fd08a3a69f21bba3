import pytest

from s4jax.data import images
from s4jax.data.formats import footage as format
from s4jax.data.sources import import_data, open_data
from s4jax.errors import InputError


def test_frames_become_unlabelled_records(lay_out, footage, tmp_path):
    source = lay_out({"10.avi": footage, "2.AVI": footage, "3.mp4": b"broken"})
    summary = import_data(source, tmp_path / "out", rows=slice(None, None, 20))
    assert (summary.classes, [own.place for own in summary.problems]) == ({}, [f"{source}/3.mp4"])
    assert [
        (own.source.file, own.source.frame, images.decode(own.image).mean() // 8)
        for own in open_data(tmp_path / "out")
    ] == [("2.AVI", 0, 0), ("2.AVI", 20, 20), ("10.avi", 10, 10)]
    assert len(open_data(source / "10.avi")) == 30


def test_long_footage_is_decoded_only_when_asked(lay_out, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(format, "MAX_UNASKED_FRAMES", 29)
    source = lay_out({"a.avi": footage, "detections.txt": "1,-1,2,3,9,9,0.5"})
    with pytest.raises(InputError, match=r"30 frames in 1 clip.*selftrain --pool.*--rows=::30"):
        open_data(source)
    assert import_data(source, tmp_path / "out", rows=slice(None, None, 1)).images == 30


def test_camcorder_and_phone_suffixes_are_videos(lay_out, footage):
    assert len(open_data(lay_out({"a.m2ts": footage, "b.3GP": footage}))) == 60
