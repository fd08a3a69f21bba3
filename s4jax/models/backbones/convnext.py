"""ConvNeXt (Liu et al.). Layer names follow timm."""

import itertools
import re

import flax.linen as nn
from jaxtyping import Array, Float

from s4jax.models.backbones.base import (
    Backbone,
    BranchScales,
    StateDict,
    add_residual,
    convert_layer,
)
from s4jax.models.layers import DepthwiseConv, LayerNorm, Mlp, PatchEmbedding
from s4jax.models.model import Weights


class ConvNeXtBlock(nn.Module):
    """The first block of each later stage owns that stage's downsampling layer."""

    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch _ _ _"], branch_scale: Array | None) -> Array:
        if x.shape[-1] != self.width:
            x = LayerNorm(name="downsample_norm")(x)
            x = PatchEmbedding(self.width, 2, name="downsample")(x)
        layer_scale = self.param("gamma", nn.initializers.constant(0.1), (self.width,))
        y = Mlp(name="mlp")(LayerNorm(name="norm")(DepthwiseConv(7, name="conv_dw")(x)))
        return add_residual(x, layer_scale.astype(x.dtype) * y, branch_scale)


class ConvNeXt(Backbone, kw_only=True):
    """Feature maps are standardized over channels, as their scales differ widely by stage."""

    @nn.compact
    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        branch_scales: BranchScales | None = None,
    ) -> list[Array]:
        x = LayerNorm(name="stem_norm")(PatchEmbedding(self.width, 4, name="stem")(images))
        feature_maps, block_indices = [], itertools.count()
        for width, depth in zip(self.channels, self.stage_depths, strict=True):
            for index in itertools.islice(block_indices, depth):
                x = self.apply_block(ConvNeXtBlock, index, x, branch_scales, width=width)
            feature_maps.append(LayerNorm(use_scale=False, use_bias=False)(x))
        return feature_maps

    @property
    def channels(self) -> tuple[int, ...]:
        return tuple(self.width << stage for stage in range(4))

    @property
    def block_names(self) -> list[str]:
        stages = enumerate(self.stage_depths)
        return [f"stages.{stage}.blocks.{i}" for stage, depth in stages for i in range(depth)]

    @nn.nowrap
    def convert_weights(self, state: StateDict) -> Weights:
        layers = {"stem.0": "stem", "stem.1": "stem_norm"}
        for stage in (f"stages.{index}" for index in (1, 2, 3)):
            layers[f"{stage}.downsample.0"] = f"{stage}.blocks.0/downsample_norm"
            layers[f"{stage}.downsample.1"] = f"{stage}.blocks.0/downsample"
        weights = {}
        for match in filter(None, (re.fullmatch(r"(.*)\.gamma", name) for name in state)):
            block = match[1]
            weights[f"{block}/gamma"] = state[match[0]]
            for layer in ("conv_dw", "norm", "mlp.fc1", "mlp.fc2"):
                layers[f"{block}.{layer}"] = f"{block}/{layer.replace('.', '/')}"
        for source, target in layers.items():
            weights |= convert_layer(state, source, target)
        return weights
