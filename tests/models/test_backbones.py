"""Every backbone against timm, and the behavior that training relies on."""

import jax
import numpy as np
import pytest
from flax import traverse_util

from s4jax.config import ModelConfig, TrainConfig
from s4jax.errors import InputError
from s4jax.inference.embedding import Embedder
from s4jax.models import initial
from s4jax.models.backbones.factory import BACKBONES, create_backbone
from s4jax.models.detector import Detector
from s4jax.models.variables import as_variables
from s4jax.training.optimizer import get_rate_multiplier

timm = pytest.importorskip("timm")
torch = pytest.importorskip("torch")
save_file = pytest.importorskip("safetensors.torch").save_file

IMAGES = np.random.default_rng(0).normal(size=(1, 64, 96, 3)).astype("f4")


def create_reference(name, **options):
    repository = BACKBONES[name].repository.removeprefix("timm/")
    options |= {"dynamic_img_size": True} if name.startswith("dinov2") else {}
    return timm.create_model(repository, num_classes=0, **options).eval()


def save_narrow_reference(name, path):
    """Saves a timm model whose normalization layers and layer scales differ from identities."""
    torch.manual_seed(0)
    if name.startswith("dinov2"):
        width, reference = 128, create_reference(name, embed_dim=128, num_heads=2)
    elif name.startswith("convnext"):
        width, reference = 8, create_reference(name, dims=(8, 16, 32, 64))
    else:
        width, reference = None, create_reference(name)
    for key, values in reference.state_dict().items():
        if values.is_floating_point() and (values.ndim == 1 or key.endswith(("_token", "_embed"))):
            values.uniform_(0.3, 0.7)
    save_file(reference.state_dict(), path)
    return ModelConfig(backbone=name, width=width), reference


def compute_reference_features(name, reference):
    images = torch.tensor(IMAGES).permute(0, 3, 1, 2)
    options = {"intermediates_only": True, "indices": 4}
    if name.startswith("dinov2"):
        images = torch.nn.functional.interpolate(images, scale_factor=14 / 16, mode="bilinear")
        options |= {"indices": [2, 5, 8, 11], "norm": True}
    features = [x.permute(0, 2, 3, 1) for x in reference.forward_intermediates(images, **options)]
    if name.startswith("convnext"):
        features = [torch.nn.functional.layer_norm(x, x.shape[-1:], eps=1e-6) for x in features]
    return [x.detach().numpy() for x in features]


@pytest.mark.parametrize(
    "name", ["resnet18", "resnet50", "dinov2_small", "dinov2_small_reg", "convnext_tiny"]
)
def test_features_match_timm(tmp_path, name):
    path = str(tmp_path / "weights.safetensors")
    config, reference = save_narrow_reference(name, path)
    params = as_variables(initial.load_backbone_weights(path, config))["params"]["backbone"]
    backbone = create_backbone(config)
    features = jax.jit(backbone.apply)({"params": params}, IMAGES)
    assert [x.shape[1:] for x in features] == [
        (64 // stride, 96 // stride, channels)
        for stride, channels in zip(backbone.strides, backbone.channels, strict=True)
    ]
    for actual, expected in zip(features, compute_reference_features(name, reference), strict=True):
        scale = expected.max() if name.startswith("resnet") else 1  # Nothing normalizes these.
        np.testing.assert_allclose(actual, expected, atol=1e-4 * scale)


@pytest.mark.parametrize("name", BACKBONES)
def test_each_size_has_the_dimensions_of_its_timm_model(name):
    with torch.device("meta"):
        reference = create_reference(name)
    backbone = create_backbone(ModelConfig(backbone=name))
    modules = dict(reference.named_modules())
    block_type = type(modules[backbone.block_names[0]])
    assert backbone.block_names == [key for key, x in modules.items() if type(x) is block_type]
    assert backbone.channels == tuple(info["num_chs"] for info in reference.feature_info[-4:])
    if name.startswith("dinov2"):
        assert backbone.register_count == reference.num_reg_tokens
        assert reference.blocks[0].attn.head_dim == 64


def test_weights_of_another_architecture_and_corrupt_files_are_rejected(tmp_path):
    path = tmp_path / "weights.safetensors"
    config, _ = save_narrow_reference("convnext_tiny", str(path))
    with pytest.raises(InputError, match="does not fit"):
        initial.load_backbone_weights(str(path), ModelConfig("convnext_small", width=8))
    for name in ("resnet18", "dinov2_small"):
        with pytest.raises(InputError, match=f"weights for model.backbone='{name}'"):
            initial.load_backbone_weights(str(path), ModelConfig(name))
    path.write_bytes(b"not weights")
    with pytest.raises(InputError, match="does not contain weights"):
        initial.load_backbone_weights(str(path), config)


def test_a_vit_embeds_images_for_retrieval(tmp_path):
    config, _ = save_narrow_reference("dinov2_small_reg", tmp_path / "weights.safetensors")
    images = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    vectors = Embedder(str(tmp_path / "weights.safetensors"), config)(images[[0, 1, 0]])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert np.abs(vectors[0] - vectors[2]).max() < 1e-6 < np.abs(vectors[0] - vectors[1]).max()


@pytest.mark.parametrize(
    ("name", "path", "first_frozen_at"),
    [
        ("resnet18", "conv1/kernel", 1),
        ("resnet18", "layer1.1/conv2/kernel", 2),
        ("resnet18", "layer2.0/conv1/kernel", 3),
        ("resnet18", "layer4.0/conv1/scale", 0),
        ("dinov2_small", "pos_embed", 1),
        ("dinov2_small", "blocks.5/qkv/bias", 3),
        ("dinov2_small", "blocks.6/norm1/scale", 4),
        ("dinov2_large", "blocks.6/norm1/scale", 3),
        ("dinov2_small", "norm/scale", 5),
        ("convnext_tiny", "stem_norm/scale", 1),
        ("convnext_tiny", "stages.2.blocks.0/downsample/kernel", 4),
    ],
)
def test_frozen_stages_freezes_a_prefix_of_any_backbone(name, path, first_frozen_at):
    backbone = BACKBONES[name].backbone
    frozen = [backbone.is_frozen(path, count) for count in range(6)]
    assert frozen == [count >= first_frozen_at for count in range(6)]


def test_the_learning_rate_decays_from_the_last_block_to_the_stem():
    config, backbone = TrainConfig(backbone_rate=0.1, layer_decay=0.5), BACKBONES["dinov2_small"][0]
    paths = ["rpn/conv", "backbone/blocks.11/qkv", "backbone/blocks.9/qkv", "backbone/pos_embed"]
    multipliers = [get_rate_multiplier(path, backbone, config) for path in paths]
    assert multipliers == pytest.approx([1, 0.1, 0.025, 0.1 / 2**12])


@pytest.mark.parametrize("name", ["resnet18", "dinov2_small", "convnext_tiny"])
def test_remat_keeps_the_parameters_and_recomputes_each_block(name):
    config = ModelConfig(name, width=4)
    plain, remat = (create_backbone(config, remat) for remat in (False, True))
    variables = jax.eval_shape(plain.init, jax.random.key(0), IMAGES)
    jaxpr = jax.make_jaxpr(remat.apply)(variables, IMAGES)
    assert sum("prevent_cse" in x.params for x in jaxpr.eqns) == len(plain.block_names)
    modules = {path[1] for path in traverse_util.flatten_dict(variables)}
    assert modules >= set(plain.block_names)


def test_drop_path_is_unbiased_rises_with_depth_and_is_off_without_keys():
    detector = Detector(ModelConfig("dinov2_small"), 1, drop_path=0.4).bind({})
    scales = detector._sample_drop_path(jax.random.split(jax.random.key(0), 4000))
    np.testing.assert_allclose(scales.mean(axis=1), 1, atol=0.05)
    np.testing.assert_allclose((scales == 0).mean(axis=1), np.linspace(0, 0.4, 12), atol=0.03)
    assert detector._sample_drop_path(None) is None
