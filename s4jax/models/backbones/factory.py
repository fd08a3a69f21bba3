"""The backbones that `model.backbone` can name."""

from typing import Any, NamedTuple

from s4jax.config import ModelConfig
from s4jax.models.backbones.base import Backbone
from s4jax.models.backbones.convnext import ConvNeXt
from s4jax.models.backbones.dinov2 import TOKEN_STRIDE, DinoV2
from s4jax.models.backbones.resnet import ResNet


class BackboneSpec(NamedTuple):
    backbone: Backbone
    repository: str
    """The Hugging Face repository with its default pretrained weights."""


def _define_resnet(depth: int, *stage_depths: Any) -> BackboneSpec:
    backbone = ResNet(stage_depths=stage_depths, width=64, bottleneck=depth >= 50)
    return BackboneSpec(backbone, f"timm/resnet{depth}.tv_in1k")


def _define_dinov2(size: str, width: int, depth: int, register_count: int) -> BackboneSpec:
    stage_depths: Any = (depth // 4,) * 4
    backbone = DinoV2(stage_depths=stage_depths, width=width, register_count=register_count)
    suffix = f"_reg{register_count}" if register_count else ""
    return BackboneSpec(backbone, f"timm/vit_{size}_patch14{suffix}_dinov2.lvd142m")


def _define_convnext(size: str, width: int, third_stage_depth: int) -> BackboneSpec:
    backbone = ConvNeXt(stage_depths=(3, 3, third_stage_depth, 3), width=width)
    return BackboneSpec(backbone, f"timm/convnext_{size}.fb_in22k")


BACKBONES = {
    "resnet18": _define_resnet(18, 2, 2, 2, 2),
    "resnet50": _define_resnet(50, 3, 4, 6, 3),
    "resnet101": _define_resnet(101, 3, 4, 23, 3),
    "dinov2_small": _define_dinov2("small", 384, 12, 0),
    "dinov2_base": _define_dinov2("base", 768, 12, 0),
    "dinov2_large": _define_dinov2("large", 1024, 24, 0),
    "dinov2_small_reg": _define_dinov2("small", 384, 12, 4),
    "dinov2_base_reg": _define_dinov2("base", 768, 12, 4),
    "dinov2_large_reg": _define_dinov2("large", 1024, 24, 4),
    "convnext_tiny": _define_convnext("tiny", 96, 9),
    "convnext_small": _define_convnext("small", 96, 27),
    "convnext_base": _define_convnext("base", 128, 27),
}


def create_backbone(config: ModelConfig, remat: bool = False) -> Backbone:
    """Creates the unbound backbone module that `config` specifies."""
    backbone = BACKBONES[config.backbone_name].backbone
    if isinstance(backbone, DinoV2):
        backbone = backbone.clone(window_size=config.attention_window // TOKEN_STRIDE)
    return backbone.clone(width=config.width or backbone.width, remat=remat)
