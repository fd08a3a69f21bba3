"""What torchvision calls each of our weights, and how it lays them out."""

import re
from collections.abc import Mapping

import numpy as np

from s4jax.models.heads import BOX_BINS
from s4jax.models.model import Weights

EPSILON = 1e-5
"""What BatchNorm adds to its variance, unless told otherwise."""
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")

_LAYERS = {
    r"backbone/(.*downsample)": r"backbone.body.\1.0",
    r"backbone/(.*)": r"backbone.body.\1",
    r"fpn/lateral(\d)": r"backbone.fpn.inner_blocks.\1.0",
    r"fpn/output(\d)": r"backbone.fpn.layer_blocks.\1.0",
    r"rpn/conv": "rpn.head.conv.0.0",
    r"rpn/objectness": "rpn.head.cls_logits",
    r"rpn/deltas": "rpn.head.bbox_pred",
    r"box_head/fc1": "roi_heads.box_head.fc6",
    r"box_head/fc2": "roi_heads.box_head.fc7",
    r"box_head/logits": "roi_heads.box_predictor.cls_score",
    r"box_head/deltas": "roi_heads.box_predictor.bbox_pred",
    r"mask_head/conv(\d+)": r"roi_heads.mask_head.\1.0",
    r"mask_head/upsample": "roi_heads.mask_predictor.conv5_mask",
    r"mask_head/logits": "roi_heads.mask_predictor.mask_fcn_logits",
}
_FOR_BACKGROUND = {"box_head/deltas": 4, "mask_head/logits": 1}
"""torchvision's first outputs, which it never reads."""


def state_dict(weights: Weights) -> dict[str, np.ndarray]:
    """Our weights, or their gradients, for a torchvision model whose BatchNorm has no epsilon."""
    state = {}
    for path, x in weights.items():
        state[name_of(path)] = arranged(path, np.asarray(x))
        if path.endswith("/scale"):
            norm = name_of(path).removesuffix(".weight")
            state[f"{norm}.running_mean"] = np.zeros_like(x)
            state[f"{norm}.running_var"] = np.ones_like(x)
    return state


def name_of(path: str) -> str:
    layer, _, part = path.rpartition("/")
    pattern = next(each for each in _LAYERS if re.fullmatch(each, layer))
    name = re.sub(pattern, _LAYERS[pattern], layer).replace("/", ".")
    name = norm_after(name) if part in ("scale", "shift") else name
    return f"{name}.{'weight' if part in ('kernel', 'scale') else 'bias'}"


def norm_after(conv: str) -> str:
    return conv.replace("conv", "bn").replace("downsample.0", "downsample.1")


def folded(
    state: Mapping[str, np.ndarray], norm: str, epsilon: float = EPSILON
) -> tuple[np.ndarray, np.ndarray]:
    """A frozen BatchNorm's scale and shift."""
    gain, bias, mean, variance = (
        state[f"{norm}.{part}"].astype(np.float32) for part in _NORM_PARTS
    )
    scale = gain / np.sqrt(variance + epsilon)
    return scale, bias - mean * scale


def arranged(path: str, x: np.ndarray) -> np.ndarray:
    """From our layout to torchvision's."""
    layer = path.rpartition("/")[0]
    if layer in _FOR_BACKGROUND:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(_FOR_BACKGROUND[layer], 0)])
    if x.ndim == 1:
        return x
    if x.ndim == 4:
        return x.transpose((0, 3, 1, 2) if layer == "mask_head/upsample" else (3, 2, 0, 1))
    if layer == "box_head/fc1":
        by_bin = x.reshape(BOX_BINS, BOX_BINS, -1, x.shape[1])
        return by_bin.transpose(3, 2, 0, 1).reshape(x.shape[::-1])
    return x.T if layer.startswith("box_head") else x.T[:, :, None, None]


def restored(path: str, theirs: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undoes `arranged`, by seeing where it puts each position. Padding lands on position 0."""
    ours = np.empty(np.prod(shape) + 1, np.float32)
    ours[arranged(path, np.arange(1, len(ours), dtype=np.int32).reshape(shape))] = theirs
    return ours[1:].reshape(shape)
