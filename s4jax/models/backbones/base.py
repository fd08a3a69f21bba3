"""The `Backbone` protocol, and the behavior that all backbones share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from s4jax.models.model import Weights

type StateDict = Mapping[str, np.ndarray]
"""A PyTorch checkpoint's arrays by name."""
type BranchScales = Float[Array, "blocks batch"]
"""The drop path factor of each block's residual branch: 0 or the inverse keep probability."""


class Backbone(nn.Module, kw_only=True):
    """A stem followed by four stages of residual blocks, with one feature map per stage.

    A subclass names its blocks as `block_names` does. All other parameters belong to the stem,
    unless the subclass overrides `get_layer_index`.

    Attributes:
        stage_depths: The number of blocks in each stage.
        width: The number of channels that the stem produces.
        remat: Whether the backward pass recomputes each block's activations.
    """

    stage_depths: tuple[int, int, int, int]
    width: int
    remat: bool = False

    strides: ClassVar[tuple[int, ...]] = (4, 8, 16, 32)
    pixel_mean: ClassVar[np.ndarray] = np.array([0.485, 0.456, 0.406], "f4") * 255
    pixel_std: ClassVar[np.ndarray] = np.array([0.229, 0.224, 0.225], "f4") * 255

    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        branch_scales: BranchScales | None = None,
    ) -> list[Float[Array, "batch _ _ _"]]:
        """Computes the feature maps of normalized `images`, in the dtype of `images`."""
        raise NotImplementedError

    @property
    def channels(self) -> tuple[int, ...]:
        """The channel count of each feature map."""
        raise NotImplementedError

    @property
    def block_names(self) -> list[str]:
        """The module name of each block, from input to output."""
        raise NotImplementedError

    @nn.nowrap
    def convert_weights(self, state: StateDict) -> Weights:
        """Converts a pretrained checkpoint. Raises KeyError if it is of another architecture."""
        raise NotImplementedError

    @nn.nowrap
    def normalize_pixels(self, images: UInt8[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
        return (images - self.pixel_mean) / self.pixel_std

    @nn.nowrap
    def get_layer_index(self, path: str) -> int:
        """Returns the 1-based index of the block that owns a parameter, or 0 for the stem."""
        module, names = path.partition("/")[0], self.block_names
        return names.index(module) + 1 if module in names else 0

    @nn.nowrap
    def is_frozen(self, path: str, frozen_stages: int) -> bool:
        """Whether a parameter is in the first `frozen_stages` stages. The stem counts as one."""
        frozen_blocks = sum(self.stage_depths[: frozen_stages - 1])
        return frozen_stages > 0 and self.get_layer_index(path) <= frozen_blocks

    @nn.nowrap
    def apply_block(
        self,
        block_class: type[nn.Module],
        index: int,
        x: Array,
        branch_scales: BranchScales | None,
        **attributes: Any,
    ) -> Array:
        """Creates the block with the 0-based `index` and applies it, with drop path and remat."""
        wrapped_class: Any = nn.remat(block_class) if self.remat else block_class
        block = wrapped_class(**attributes, name=self.block_names[index])
        return block(x, None if branch_scales is None else branch_scales[index])


def add_residual(x: Array, branch: Array, branch_scale: Float[Array, " batch"] | None) -> Array:
    """Adds a residual branch to `x`, scaled per image if drop path is active."""
    return x + (branch if branch_scale is None else jax.vmap(jnp.multiply)(branch, branch_scale))


def convert_layer(state: StateDict, source: str, target: str) -> Weights:
    """Converts PyTorch's LayerNorm, Linear or Conv2d named `source` to the layer at `target`."""
    weight, bias = state[f"{source}.weight"], state[f"{source}.bias"]
    if weight.ndim == 1:
        return {f"{target}/scale": weight, f"{target}/bias": bias}
    kernel = weight.T if weight.ndim == 2 else weight.transpose(2, 3, 1, 0)
    return {f"{target}/kernel": kernel, f"{target}/bias": bias}
