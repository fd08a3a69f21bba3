"""torchvision's Faster or Mask R-CNN, with one of our models' architecture and weights."""

import numpy as np
import torch
import torchvision
from torchvision.models import detection
from torchvision.models.detection import backbone_utils, faster_rcnn, mask_rcnn

from s4jax.config import Config
from s4jax.geometry import masks
from s4jax.models import torchvision_layout
from s4jax.models.model import Model
from s4jax.structures import State
from s4jax.structures.batch import View

_STAGES = ("layer1", "layer2", "layer3", "layer4")


def build(model: Model, config: Config) -> torch.nn.Module:
    """It neither resizes its input nor pastes its masks: our compiled programs do not either."""
    net, loss, classes = model.card.config, config.loss, len(model.card.classes) + 1
    resnet = torchvision.models.get_model(net.backbone_name, norm_layer=_frozen_norm)
    for stage in [resnet.conv1, *map(resnet.get_submodule, _STAGES)][: config.train.frozen_stages]:
        stage.requires_grad_(False)
    widths = [resnet.inplanes >> shift for shift in (3, 2, 1, 0)]
    outputs = {name: str(i) for i, name in enumerate(_STAGES)}
    options = {
        "backbone": backbone_utils.BackboneWithFPN(resnet, outputs, widths, net.fpn_channels),
        "rpn_anchor_generator": detection.rpn.AnchorGenerator(
            tuple((size,) for size in net.anchor_sizes), (net.anchor_ratios,) * 5
        ),
        "rpn_pre_nms_top_n_train": loss.candidates,
        "rpn_post_nms_top_n_train": loss.proposals,
        "rpn_pre_nms_top_n_test": net.candidates,
        "rpn_post_nms_top_n_test": net.proposals,
        "rpn_nms_thresh": net.proposal_nms,
        "rpn_bg_iou_thresh": loss.anchor_iou[0],
        "rpn_fg_iou_thresh": loss.anchor_iou[1],
        "rpn_batch_size_per_image": loss.anchors,
        "box_head": faster_rcnn.TwoMLPHead(net.fpn_channels * 7 * 7, net.box_head_width),
        "box_predictor": faster_rcnn.FastRCNNPredictor(net.box_head_width, classes),
        "box_fg_iou_thresh": loss.roi_iou,
        "box_bg_iou_thresh": loss.roi_iou,
        "box_batch_size_per_image": loss.rois,
        "box_score_thresh": net.min_score,
        "box_nms_thresh": net.detection_nms,
        "box_detections_per_img": net.max_detections,
    }
    if net.masks:
        layers = [net.mask_channels] * net.mask_layers
        peer = detection.MaskRCNN(
            mask_head=mask_rcnn.MaskRCNNHeads(net.fpn_channels, layers, 1),
            mask_predictor=mask_rcnn.MaskRCNNPredictor(layers[-1], layers[-1], classes),
            **options,
        )
    else:
        peer = detection.FasterRCNN(**options)
    peer.transform.resize = lambda image, target: (image, target)
    peer.transform.postprocess = lambda result, *sizes: result
    peer.load_state_dict(state_dict(model.weights))
    return peer


def state_dict(weights: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """Our weights, or their gradients, under torchvision's names and in its layouts."""
    state = torchvision_layout.state_dict(weights)
    return {name: torch.tensor(np.ascontiguousarray(x)) for name, x in state.items()}


def image(canvas: np.ndarray, size: np.ndarray, device: str) -> torch.Tensor:
    height, width = size.astype(int)
    return torch.tensor(canvas[:height, :width], device=device).permute(2, 0, 1) / 255


def inputs(view: View, device: str = "cpu") -> tuple[list[torch.Tensor], list[dict]]:
    """A batch's images and positives. torchvision knows no other states."""
    images, labels = [], []
    for i, (height, width) in enumerate(view.sizes.astype(int)):
        images.append(image(view.images[i], view.sizes[i], device))
        rows = view.targets.states[i] == State.POSITIVE
        boxes = view.targets.boxes[i, rows]
        label = {"boxes": boxes, "labels": view.targets.classes[i, rows].astype(np.int64) + 1}
        if view.targets.masks.size:
            label["masks"] = _full_masks(view.targets.masks[i, rows], boxes, height, width)
        labels.append({key: torch.tensor(x, device=device) for key, x in label.items()})
    return images, labels


def _full_masks(stretched: np.ndarray, boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    full = np.zeros((len(boxes), height, width), np.uint8)
    for whole, part in zip(full, map(masks.paste, stretched / np.float32(255), boxes), strict=True):
        rows, columns = part.pixels.shape
        whole[part.y : part.y + rows, part.x : part.x + columns] = part.pixels
    return full


def _frozen_norm(channels: int) -> torch.nn.Module:
    return torchvision.ops.FrozenBatchNorm2d(channels, eps=0)
