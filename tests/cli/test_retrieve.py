import pytest

from benchmarks.generated import blotches, example, save_narrow_backbone
from s4jax.data import images, records
from s4jax.inference import embedding


@pytest.fixture
def command(data, tmp_path):
    """The pool holds 9 new images, a repeat, copies from two data sets and a broken file."""
    labelled, val = records.read(data / "labelled"), records.read(data / "val")
    new = list(blotches("new", 9))
    originals = {"of-query.jpg": labelled.read(2), "of-val.jpg": val.read(3), "again.jpg": new[0]}
    copies = [example(name, images.decode(x.image), 0.75, 70) for name, x in originals.items()]
    (tmp_path / "pool").mkdir()
    for each in [*new, *copies]:
        (tmp_path / "pool" / each.source.file).write_bytes(each.image)
    (tmp_path / "pool/broken.jpg").write_bytes(new[1].image[:700])
    return [
        "retrieve",
        *save_narrow_backbone(tmp_path / "narrow.safetensors"),
        f"--query={data}/labelled",
        f"--pool={tmp_path}/pool",
        f"--exclude={data}/val",
        f"--exclude={data}/pool",
        f"--out={tmp_path}/out",
    ]


def test_retrieve_writes_once_and_names_all_that_it_left_out(s4jax, command, tmp_path, monkeypatch):
    printed = s4jax(*command, "--per_query=20")
    assert printed.startswith(
        "9 of 12 images returned, up to 20 a query. "
        "Removed as duplicates: 2 of query or excluded images, 1 of returned ones."
    )
    named = ["of-query.jpg: like labelled-2.jpg", "of-val.jpg: like val-3.jpg"]
    assert all(x in printed for x in [*named, "again.jpg: like new-0.jpg", "broken.jpg"])
    found = records.read(tmp_path / "out")
    assert [x.image for x in found] == [x.image for x in blotches("new", 9)]
    assert found.classes == ()
    assert not list((tmp_path / "out").glob(".*"))

    monkeypatch.delattr(embedding, "Embedder")
    assert s4jax(*command, "--per_query=20") == printed
    assert "per_query was 20 and is now 1" in s4jax(*command, status=2)


def test_an_interrupted_search_keeps_its_folder_and_its_embeddings(s4jax, command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(records, "write", interrupt)
        s4jax(*command, status=130)
    fewer = [flag for flag in command if not flag.endswith("/val")]
    assert "another job (exclude was" in s4jax(*fewer, status=2)
    monkeypatch.setattr(embedding.Embedder, "__call__", interrupt)
    assert "of 12 images returned, up to 1 a query" in s4jax(*command)


def test_a_folder_that_cannot_take_the_records_is_refused_before_any_embedding(
    s4jax, command, tmp_path, monkeypatch
):
    monkeypatch.delattr(embedding, "Embedder")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("out")
    for cache in ("out", "out/cache", "pool/../out/a/b", "link/cache"):
        assert "must lie outside" in s4jax(*command, f"--cache={cache}", status=2)
    assert not (tmp_path / "out").exists()
    for parts in (1, 2):
        records.write_part(f"mined{parts}", 0, parts, blotches("mined", 1), (), (), {"teacher": 1})
        flags = f"--out=mined{parts}", f"--cache=mined{parts}-cache"
        assert "another job" in s4jax(*command, *flags, status=2)


def test_mistakes_are_refused_and_leave_the_folder_free(s4jax, command, data, tmp_path):
    assert "from 1 to 1,000" in s4jax(*command, "--per_query=0", status=2)
    assert "from 1 to 1,000" in s4jax(*command, "--per_query=1001", status=2)
    assert "no effect" in s4jax(*command, "--config.train.steps=5", status=2)
    assert "backbone is empty" in s4jax(*command, "--config.train.backbone=", status=2)
    assert "already contains records" in s4jax(*command, f"--out={data}/val", status=2)
    assert "contains other files" in s4jax(*command, f"--out={tmp_path}/pool", status=2)
    assert "every image duplicates" in s4jax(*command, f"--pool={data}/val", status=2)
    assert not list(tmp_path.glob("out/*"))
