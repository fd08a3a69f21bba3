import pytest

from s4jax import config
from s4jax.errors import InputError


@pytest.mark.parametrize("name", config.presets())
def test_every_preset_loads_and_can_key_a_compilation(name):
    assert len({config.load(name), config.load(name)}) == 1


@pytest.mark.parametrize(
    ("path", "text", "value"),
    [
        ("train.steps", "500", 500),
        ("train.learning_rate", "1e-3", 0.001),
        ("train.backbone", "123", "123"),
        ("model.masks", "true", True),
        ("model.depth", "101", 101),
        ("augment.canvas", "(64, 96)", (64, 96)),
        ("augment.scale", "0.5,2", (0.5, 2)),
        ("mining.ignore_score", "None", None),
    ],
)
def test_overrides_may_be_text(path, text, value):
    section, field = path.split(".")
    assert getattr(getattr(config.load("objects_small", {path: text}), section), field) == value


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("train.batchsize", "2", "Did you mean config.train.batch_size"),
        ("trian.steps", "2", "Did you mean config.train.steps"),
        ("train", "2", "does not exist"),
        ("train.steps", "0", "train.steps = 0.*greater than 0"),
        ("train.steps", "many", "valid integer"),
        ("train.learning_rate", "nan", "learning_rate"),
        ("train.learning_rate", "inf", "learning_rate"),
        ("model.depth", "34", "18, 50 or 101"),
        ("augment.canvas", "(100, 128)", "multiple of 32"),
        ("augment.scale", "(2, 1)", "smaller value comes first"),
    ],
)
def test_a_wrong_override_is_refused_with_its_cause(field, value, message):
    with pytest.raises(InputError, match=message):
        config.load("objects_small", {field: value})


def test_a_file_can_build_on_a_preset_and_its_typos_are_caught(tmp_path):
    path = tmp_path / "mine.py"
    source = (
        "from s4jax import config\ndef get_config():\n c = config.preset('demo')\n {}\n return c"
    )
    path.write_text(source.format("c.train.seed = 7"))
    assert config.load(str(path)) == config.load("demo", {"train.seed": 7})
    path.write_text(source.format("c.train.sead = 7"))
    with pytest.raises(InputError, match="seed"):
        config.load(str(path))
    path.write_text("def get_config(): pass")
    with pytest.raises(InputError, match="must return a ConfigDict"):
        config.load(str(path))
    with pytest.raises(InputError, match="objects_small"):
        config.load("object_small")


@pytest.mark.parametrize(("optimizer", "factor"), [("sgd", 4), ("adamw", 2)])
def test_rate_and_length_follow_the_batch_size(optimizer, factor):
    small, large = (
        config.load("demo", {"train.batch_size": size, "train.optimizer": optimizer}).train
        for size in (2, 8)
    )
    assert large.peak_rate == pytest.approx(factor * small.peak_rate)
    assert small.total_steps == 4 * large.total_steps


@pytest.mark.parametrize("name", ["paper_ic15", "paper_15vid", "paper_mlt17", "paper_td500"])
def test_the_text_papers_augmentation_comes_with_four_times_the_schedule(name):
    plain, augmented = config.load(name), config.load(f"{name}:aug")
    assert (plain.augment.rotation, augmented.augment.rotation) == (0, 90)
    assert augmented.train.total_steps == 4 * plain.train.total_steps
    assert (plain.train.batch_size, plain.train.peak_rate) == (4, 0.005)
    with pytest.raises(InputError, match="the one variant is 'aug'"):
        config.load(f"{name}:augment")


def write_config(directory, base, statement):
    path = directory / "custom.py"
    header = "from s4jax import config\ndef get_config():\n"
    path.write_text(f"{header} c = config.preset({base!r})\n {statement}\n return c")
    return str(path)


def test_depth_overrides_the_backbone_of_a_base_preset_but_not_a_backbone_override(tmp_path):
    path = write_config(tmp_path, "objects", "c.model.depth = 101")
    assert config.load(path).model.backbone_name == "resnet101"
    overrides = {"model.backbone": "convnext_tiny"}
    assert config.load(path, overrides).model.backbone_name == "convnext_tiny"


def test_conflicting_depth_and_backbone_are_rejected(tmp_path):
    message = "model.depth=18 selects resnet18, which conflicts with model.backbone='convnext_tiny'"
    path = write_config(tmp_path, "objects", "c.model.update(depth=18, backbone='convnext_tiny')")
    with pytest.raises(InputError, match=f"custom.py: {message}"):
        config.load(path)
    with pytest.raises(InputError, match=message):
        config.load("demo", {"model.depth": "18", "model.backbone": "convnext_tiny"})
