"""DINOv2's vision transformer (Oquab et al.), with optional registers (Darcet et al.)."""

import itertools
import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from s4jax.models.backbones.base import (
    Backbone,
    BranchScales,
    StateDict,
    add_residual,
    convert_layer,
)
from s4jax.models.layers import LayerNorm, Linear, Mlp, PatchEmbedding
from s4jax.models.model import Weights
from s4jax.ops.attention import attend_in_windows

PATCH_SIZE = 14
TOKEN_STRIDE = 16
"""Images are resized by `PATCH_SIZE / TOKEN_STRIDE`, so that pyramid strides are powers of 2."""

_HEAD_WIDTH = 64
_PRETRAINED_GRID_SIDE = 37
_TOKEN_INIT = nn.initializers.normal(0.02)

_TIMM_NAMES = {
    r"^embeddings\.cls_token": "cls_token",
    r"^embeddings\.register_tokens": "reg_token",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^encoder\.layer": "blocks",
    r"attention\.output\.dense": "attn.proj",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"^layernorm": "norm",
}
"""Substitutions from the transformers library's parameter names to timm's."""


class TransformerBlock(nn.Module):
    grid_shape: tuple[int, int]
    window_size: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch tokens width"], branch_scale: Array | None) -> Array:
        width = x.shape[-1]
        layer_scales = self.param("layer_scales", nn.initializers.constant(0.1), (2 * width,))
        attention_scale, mlp_scale = jnp.split(layer_scales.astype(x.dtype), 2)
        qkv = Linear(3 * width, name="qkv")(LayerNorm(name="norm1")(x))
        head_count = max(width // _HEAD_WIDTH, 1)
        attended = attend_in_windows(qkv, head_count, self.grid_shape, self.window_size)
        x = add_residual(x, attention_scale * Linear(width, name="proj")(attended), branch_scale)
        branch = Mlp(name="mlp")(LayerNorm(name="norm2")(x))
        return add_residual(x, mlp_scale * branch, branch_scale)


class DinoV2(Backbone, kw_only=True):
    """A stage is a quarter of the blocks. Its output passes through the final LayerNorm.

    Attributes:
        register_count: The number of register tokens.
        window_size: The largest side of an attention window, in tokens. The last block of each
            stage attends globally.
    """

    register_count: int = 0
    window_size: int = _PRETRAINED_GRID_SIDE

    strides = (TOKEN_STRIDE,) * 4

    @nn.compact
    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        branch_scales: BranchScales | None = None,
    ) -> list[Array]:
        batch_size, prefix_length = len(images), 1 + self.register_count
        rows, columns = (side // TOKEN_STRIDE for side in images.shape[1:3])
        resized_shape = batch_size, rows * PATCH_SIZE, columns * PATCH_SIZE, 3
        images = jax.image.resize(images, resized_shape, "linear", antialias=False)
        patches = PatchEmbedding(self.width, PATCH_SIZE, name="patch_embed")(images)

        table_shape = _PRETRAINED_GRID_SIDE, _PRETRAINED_GRID_SIDE, self.width
        positions = self.param("pos_embed", _TOKEN_INIT, table_shape)
        patches += jax.image.resize(positions, patches.shape[1:], "cubic").astype(patches.dtype)
        prefix = self.param("prefix_tokens", _TOKEN_INIT, (prefix_length, self.width))
        prefix = jnp.broadcast_to(prefix.astype(patches.dtype), (batch_size, *prefix.shape))
        x = jnp.concatenate([prefix, jax.lax.collapse(patches, 1, 3)], axis=1)

        feature_maps, final_norm = [], LayerNorm(name="norm")
        stage_ends = list(itertools.accumulate(self.stage_depths))
        for index in range(stage_ends[-1]):
            is_stage_end = index + 1 in stage_ends
            window_size = max(rows, columns) if is_stage_end else self.window_size
            x = self.apply_block(
                TransformerBlock,
                index,
                x,
                branch_scales,
                grid_shape=(rows, columns),
                window_size=window_size,
            )
            if is_stage_end:
                feature_maps.append(final_norm(x[:, prefix_length:]).reshape(patches.shape))
        return feature_maps

    @property
    def channels(self) -> tuple[int, ...]:
        return (self.width,) * 4

    @property
    def block_names(self) -> list[str]:
        return [f"blocks.{index}" for index in range(sum(self.stage_depths))]

    @nn.nowrap
    def get_layer_index(self, path: str) -> int:
        return len(self.block_names) if path.startswith("norm/") else super().get_layer_index(path)

    @nn.nowrap
    def convert_weights(self, state: StateDict) -> Weights:
        """Accepts the layouts of timm and of the transformers library."""
        state = _convert_to_timm_layout(state)
        class_token, (positions,) = state["cls_token"][0], state["pos_embed"]
        if len(positions) > _PRETRAINED_GRID_SIDE**2:  # The first row is the class token's.
            class_token, positions = class_token + positions[:1], positions[1:]
        weights = {
            "prefix_tokens": np.concatenate([class_token, *state.get("reg_token", ())]),
            "pos_embed": positions.reshape(_PRETRAINED_GRID_SIDE, _PRETRAINED_GRID_SIDE, -1),
            **convert_layer(state, "patch_embed.proj", "patch_embed"),
            **convert_layer(state, "norm", "norm"),
        }
        for block in (name.removesuffix(".ls1.gamma") for name in state if ".ls1." in name):
            layer_scales = [state[f"{block}.ls{index}.gamma"] for index in (1, 2)]
            weights[f"{block}/layer_scales"] = np.concatenate(layer_scales)
            for layer in ("norm1", "attn.qkv", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2"):
                target = layer.removeprefix("attn.").replace(".", "/")
                weights |= convert_layer(state, f"{block}.{layer}", f"{block}/{target}")
        return weights


def _convert_to_timm_layout(state: StateDict) -> StateDict:
    converted = {}
    for name, array in state.items():
        if ".attention.query." in name:
            parts = [state[name.replace("query", part)] for part in ("query", "key", "value")]
            name, array = name.replace("attention.attention.query", "attn.qkv"), np.concat(parts)
        for pattern, replacement in _TIMM_NAMES.items():
            name = re.sub(pattern, replacement, name)
        converted[name] = array
    return converted
