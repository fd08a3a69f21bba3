import dataclasses

import pytest

from s4jax import config as configs
from s4jax.config import ModelConfig
from s4jax.errors import InputError
from s4jax.models import initial
from s4jax.models.detector import Detector
from s4jax.models.model import Card, Model

SMALL = ModelConfig(
    depth=18, width=4, fpn_channels=8, box_head_width=8, mask_channels=4, masks=True
)


def not_taken(before, after, classes):
    """The layers that start afresh when a model of classes a and b starts another."""
    model = Model(
        Card(before, ("a", "b"), (1, 2), "coco"), initial.weight_shapes(Detector(before, 2))
    )
    detector = Detector(after, len(classes))
    taken, wanted = initial.from_model(model, detector, classes), initial.weight_shapes(detector)
    return {path.rpartition("/")[0] for path in taken.keys() ^ wanted.keys()}


def test_a_model_of_other_classes_gives_all_but_its_output_layers():
    assert not not_taken(SMALL, SMALL, ("a", "b"))
    outputs = {"box_head/logits", "box_head/deltas", "mask_head/logits"}
    assert not_taken(SMALL, SMALL, ("x", "y", "z")) == outputs


def test_a_mask_head_can_be_added_or_dropped_but_a_width_cannot_change():
    plain = dataclasses.replace(SMALL, masks=False)
    assert not not_taken(SMALL, plain, ("a", "b"))
    assert {layer.split("/")[0] for layer in not_taken(plain, SMALL, ("a", "b"))} == {"mask_head"}
    with pytest.raises(InputError, match="box_head/"):
        not_taken(SMALL, dataclasses.replace(SMALL, box_head_width=9), ("a", "b"))


def test_the_initial_model_determines_the_architecture_but_not_the_input_size():
    model = Model(Card(SMALL, ("a",), (1,), "coco"), {})
    config = initial.inherit_architecture(model, configs.load("objects_small"))
    assert not initial.get_architecture_differences(model, config.model)
    assert (config.model.backbone_name, config.model.width) == ("resnet18", 4)
    assert config.model.short_side == configs.load("objects_small").model.short_side
    assert config.train.backbone == "timm/resnet18.tv_in1k"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"model.backbone": "convnext_base"}, "timm/convnext_base.fb_in22k"),
        ({"model.backbone": "dinov2_large"}, "timm/vit_large_patch14_dinov2.lvd142m"),
        ({"model.depth": 101}, "timm/resnet101.tv_in1k"),
        ({"train.backbone": "local.safetensors"}, "local.safetensors"),
        ({"train.backbone": ""}, ""),
    ],
)
def test_one_setting_selects_the_backbone_and_its_weights(overrides, expected):
    config = initial.resolve_backbone(configs.load("objects", overrides))
    assert config.train.backbone == expected
    assert initial.resolve_backbone(config) == config
