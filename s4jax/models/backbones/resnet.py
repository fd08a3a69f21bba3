"""ResNet v1.5 with frozen BatchNorm. Layer names follow torchvision and timm."""

import itertools
import re

import flax.linen as nn
from jaxtyping import Array, Float

from s4jax.models import torchvision_layout
from s4jax.models.backbones.base import Backbone, BranchScales, StateDict, add_residual
from s4jax.models.layers import NormalisedConv
from s4jax.models.model import Weights
from s4jax.ops.convolution import max_pool

_INITIAL_BRANCH_SCALE = 0.2  # Without batch statistics, larger random branches diverge.


class ResNetBlock(nn.Module):
    width: int
    stride: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: Array, branch_scale: Array | None) -> Array:
        scale = _INITIAL_BRANCH_SCALE
        if self.bottleneck:
            y = nn.relu(NormalisedConv(self.width, 1, name="conv1")(x))
            y = nn.relu(NormalisedConv(self.width, 3, self.stride, name="conv2")(y))
            y = NormalisedConv(4 * self.width, 1, initial_scale=scale, name="conv3")(y)
        else:
            y = nn.relu(NormalisedConv(self.width, 3, self.stride, name="conv1")(x))
            y = NormalisedConv(self.width, 3, initial_scale=scale, name="conv2")(y)
        if x.shape != y.shape:
            x = NormalisedConv(y.shape[-1], 1, self.stride, name="downsample")(x)
        return nn.relu(add_residual(x, y, branch_scale))


class ResNet(Backbone, kw_only=True):
    bottleneck: bool = True

    @nn.compact
    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        branch_scales: BranchScales | None = None,
    ) -> list[Array]:
        x = max_pool(nn.relu(NormalisedConv(self.width, 7, 2, name="conv1")(images)))
        feature_maps, block_indices = [], itertools.count()
        for stage, depth in enumerate(self.stage_depths):
            for offset, index in zip(range(depth), block_indices, strict=False):
                stride = 2 if stage > 0 and offset == 0 else 1
                x = self.apply_block(
                    ResNetBlock,
                    index,
                    x,
                    branch_scales,
                    width=self.width << stage,
                    stride=stride,
                    bottleneck=self.bottleneck,
                )
            feature_maps.append(x)
        return feature_maps

    @property
    def channels(self) -> tuple[int, ...]:
        return tuple((4 if self.bottleneck else 1) * self.width << stage for stage in range(4))

    @property
    def block_names(self) -> list[str]:
        stages = enumerate(self.stage_depths, 1)
        return [f"layer{stage}.{index}" for stage, depth in stages for index in range(depth)]

    @nn.nowrap
    def is_frozen(self, path: str, frozen_stages: int) -> bool:
        """BatchNorm's scale and shift are frozen in every stage."""
        return super().is_frozen(path, frozen_stages) or not path.endswith("kernel")

    @nn.nowrap
    def convert_weights(self, state: StateDict) -> Weights:
        weights = {}
        for conv in (name.removesuffix(".weight") for name, x in state.items() if x.ndim == 4):
            path = re.sub(r"\.(conv\d|downsample)(\.0)?$", r"/\1", conv)
            scale, shift = torchvision_layout.folded(state, torchvision_layout.norm_after(conv))
            weights[f"{path}/kernel"] = state[f"{conv}.weight"].transpose(2, 3, 1, 0)
            weights[f"{path}/scale"], weights[f"{path}/shift"] = scale, shift
        return weights
