"""How far our detector is from torchvision's, given the same weights and images.

python -m benchmarks.parity --config=text_resnet18 --model=RUN/model --data=DATA
"""

import argparse
import dataclasses
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torchvision.models.detection import roi_heads

from benchmarks import peer, workload
from s4jax.config import Config
from s4jax.models.detector import Detector
from s4jax.models.heads import MASK_SIDE
from s4jax.models.model import Model
from s4jax.models.variables import as_variables
from s4jax.ops.roi_align import crop_masks
from s4jax.structures import State
from s4jax.structures.batch import PADDING, Batch, View
from s4jax.training.supervised import Supervised, matched_objects

TOLERANCE = 1e-3
_MIN_COSINE = 0.5  # bfloat16 shifts the proposals, so the two gradients are of different RoIs.
_LOSSES = {
    "rpn_class": "loss_objectness",
    "rpn_box": "loss_rpn_box_reg",
    "class": "loss_classifier",
    "box": "loss_box_reg",
    "mask": "loss_mask",
}


def detections(model: Model, config: Config, view: View) -> dict[str, float]:
    """The largest differences in box corners (pixels), scores and mask probabilities."""
    with jax.default_matmul_precision("highest"):
        apply = jax.jit(_detector(model).apply)
        found = jax.device_get(apply(as_variables(model.weights), view.images, view.sizes))
    with torch.no_grad():
        theirs = _peer(model, config, view).eval()(peer.inputs(view)[0])
    gaps = {"detections": int(found.real.sum()), "unpaired": 0, "boxes": 0, "scores": 0, "masks": 0}
    for i, result in enumerate(theirs):
        ours = jax.tree.map(lambda x, i=i: x[i][found.real[i]], found)
        gaps["unpaired"] += abs(len(ours.boxes) - len(result["boxes"]))
        if not len(ours.boxes) or not len(result["boxes"]):
            continue
        # Two detections with nearly one score may come in either order.
        distance = np.abs(ours.boxes[:, None] - result["boxes"].numpy()).max(axis=-1)
        distance[ours.classes[:, None] + 1 != result["labels"].numpy()] = np.inf
        order = distance.argmin(axis=1)
        gaps["unpaired"] += len(order) - len(set(order))
        for name in ("boxes", "scores", "masks")[: 2 if ours.masks is None else 3]:
            own = getattr(ours, name)
            gap = np.abs(own - result[name].numpy()[order].reshape(own.shape)).max()
            gaps[name] = float(np.maximum(gaps[name], gap))
    return gaps


def losses(model: Model, config: Config, view: View) -> dict[str, float]:
    """Each loss's difference on the same samples, and the largest relative one in a gradient."""
    states = np.where(view.targets.states == State.POSITIVE, State.POSITIVE, PADDING)
    view = view._replace(targets=view.targets._replace(states=states))
    with jax.default_matmul_precision("highest"):
        gradients, (ours, samples) = jax.device_get(_our_losses(model, config, view))
    net = _peer(model, config, view).train()
    theirs = _their_losses(net, view, *samples)
    sum(theirs.values()).backward()
    gaps = {name: abs(float(ours[name]) - theirs[_LOSSES[name]].item()) for name in ours}
    gradients = peer.state_dict(gradients)
    relative = [
        (gradients[name] - weight.grad).norm() / weight.grad.norm().clip(1e-8)
        for name, weight in net.named_parameters()
        if weight.grad is not None
    ]
    gaps["gradient"] = torch.stack(relative).max().item()
    return gaps


def bfloat16(model: Model, config: Config, view: View) -> dict[str, float]:
    """The whole loss in float32 and in bfloat16, and the cosine between their gradients."""
    (exact, (terms, _)), (rounded, (rounded_terms, _)) = (
        _our_losses(model, config, view, dtype) for dtype in (jnp.float32, jnp.bfloat16)
    )
    a, b = (np.concatenate([np.ravel(x) for x in each.values()]) for each in (exact, rounded))
    return {
        "loss_float32": float(sum(terms.values())),
        "loss_bfloat16": float(sum(rounded_terms.values())),
        "gradient_cosine": float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)),
    }


def _detector(model: Model, dtype: Any = jnp.float32) -> Detector:
    config = dataclasses.replace(model.card.config, torchvision_geometry=True)
    return Detector(config, len(model.card.classes), dtype)


def _peer(model: Model, config: Config, view: View) -> torch.nn.Module:
    """Pads to our canvas, which may be larger than the images need."""
    net = peer.build(model, config)
    height, width = view.images.shape[1:3]
    net.transform.batch_images = lambda images, size_divisible: torch.stack(
        [
            torch.nn.functional.pad(x, (0, width - x.shape[2], 0, height - x.shape[1]))
            for x in images
        ]
    )
    return net


def _our_losses(model: Model, config: Config, view: View, dtype: Any = jnp.float32) -> tuple:
    objective = Supervised(dataclasses.replace(config.loss, box_beta=1 / 9))
    keys = jax.random.split(jax.random.key(0), len(view.images))

    def loss(weights: dict, view: View) -> tuple:
        detector = _detector(model, dtype).bind(as_variables(weights))
        terms = objective(detector, None, Batch(view, np.ones(len(keys), bool)), keys, 0)
        means = {name: term.total / jnp.maximum(term.samples, 1) for name, term in terms.items()}
        pyramid = detector.features(view.images, view.sizes)
        anchors, boxes, rois = objective.sample(detector, pyramid, view, keys)
        matched = matched_objects(view.targets, rois)
        masks = crop_masks(matched.masks, matched.boxes, boxes, MASK_SIDE)
        return sum(means.values()), (means, (anchors, boxes, rois, masks))

    return jax.jit(jax.grad(loss, has_aux=True))(dict(model.weights), view)


def _their_losses(
    net: torch.nn.Module, view: View, anchors: Any, boxes: np.ndarray, rois: Any, masks: np.ndarray
) -> dict[str, torch.Tensor]:
    """torchvision matches, encodes and scores the anchors and RoIs that we drew.

    It is also given our mask targets, because its own are half a pixel off.
    """

    def our_anchors(labels: list[torch.Tensor]) -> tuple[list, list]:
        drawn = [torch.zeros_like(label, dtype=torch.bool) for label in labels]
        for mask, candidates, used in zip(drawn, anchors.candidates, anchors.used, strict=True):
            mask[torch.tensor(candidates[used]).long()] = True
        pairs = list(zip(drawn, labels, strict=True))
        return tuple([mask & (label == side) for mask, label in pairs] for side in (1, 0))

    net.rpn.fg_bg_sampler = our_anchors
    proposals = [torch.tensor(own[used]) for own, used in zip(boxes, rois.used, strict=True)]
    net.rpn.register_forward_hook(lambda _, __, result: (proposals, result[1]))
    net.roi_heads.subsample = lambda _: [torch.arange(len(own)) for own in proposals]
    targets = [torch.tensor(own[kept]) for own, kept in zip(masks, rois.foreground, strict=True)]
    with mock.patch.object(roi_heads, "project_masks_on_boxes", side_effect=targets):
        return net(*peer.inputs(view))


def measure(work: workload.Workload) -> dict[str, Any]:
    view = work.batches(count=1, size=4)[0].view
    result: dict[str, Any] = {
        check.__name__: check(work.model, work.config, view)
        for check in (detections, losses, bfloat16)
    }
    gaps = result["detections"] | result["losses"]
    checks = [gaps.pop("detections") > 0, gaps.pop("gradient") <= 10 * TOLERANCE]
    checks += [gap <= TOLERANCE for gap in gaps.values()]
    return result | {"passed": all(checks) and result["bfloat16"]["gradient_cosine"] > _MIN_COSINE}


if __name__ == "__main__":
    outcome = measure(workload.parse(argparse.ArgumentParser())[0])
    workload.report(outcome)
    raise SystemExit(not outcome["passed"])
