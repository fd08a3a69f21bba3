"""Against torchvision's own Mask R-CNN, made narrow, with random weights."""

import argparse
import dataclasses
import re
import sys

import numpy as np
import pytest

pytest.importorskip("torchvision")

import torch
import torchvision
from safetensors.torch import save_file
from torchvision.models import detection
from torchvision.models.detection import backbone_utils, faster_rcnn, mask_rcnn

from s4jax import config as configs
from s4jax.errors import InputError
from s4jax.inference.finder import Finder
from s4jax.models import initial
from s4jax.models import model as models
from s4jax.models.conversion import convert, from_torchvision
from s4jax.models.detector import Detector

CLASSES = ("cat", "dog")


def narrow(outputs):
    torch.manual_seed(0)
    resnet = torchvision.models.resnet18()
    stages = {f"layer{i + 1}": str(i) for i in range(4)}
    net = detection.MaskRCNN(
        backbone_utils.BackboneWithFPN(resnet, stages, [64, 128, 256, 512], 8),
        box_head=faster_rcnn.TwoMLPHead(8 * 7 * 7, 16),
        box_predictor=faster_rcnn.FastRCNNPredictor(16, outputs),
        mask_head=mask_rcnn.MaskRCNNHeads(8, [8] * 4, 1),
        mask_predictor=mask_rcnn.MaskRCNNPredictor(8, 8, outputs),
        min_size=64,
        rpn_post_nms_top_n_test=20,
    )
    for norm in (each for each in net.modules() if isinstance(each, torch.nn.BatchNorm2d)):
        norm.running_var.uniform_(1e-5, 1e-4)  # So small that epsilon matters.
        norm.weight.data.uniform_(3e-3, 9e-3)
        norm.running_mean.normal_(0, 0.1)
        norm.bias.data.normal_(0, 0.1)
    return net.eval()


@pytest.fixture(scope="module")
def net():
    return narrow(len(CLASSES) + 1)


def in_old_spelling(state):
    def old(name):
        name = re.sub(r"(_blocks\.\d|rpn\.head\.conv)(\.0)+", r"\1", name)
        return re.sub(r"mask_head\.(\d)\.0", lambda n: f"mask_head.mask_fcn{int(n[1]) + 1}", name)

    return {old(name): x for name, x in state.items()}


def test_the_detections_are_torchvisions(net, tmp_path):
    torch.save(net.state_dict(), tmp_path / "net.pth")
    model = from_torchvision(tmp_path / "net.pth", CLASSES)
    config = dataclasses.replace(model.card.config, short_side=64, long_side=64, proposals=20)
    small = models.Model(dataclasses.replace(model.card, config=config), model.weights)
    image = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    ours = Finder(small, threshold=0.05)(image)
    with torch.no_grad():
        (theirs,) = net([torch.tensor(image).permute(2, 0, 1) / 255])
    assert len(ours) > 5
    np.testing.assert_allclose(ours.boxes, theirs["boxes"], atol=1e-2)
    np.testing.assert_allclose(ours.scores, theirs["scores"], atol=1e-5)
    np.testing.assert_array_equal(ours.classes + 1, theirs["labels"])
    kernel = net.roi_heads.mask_predictor.mask_fcn_logits.weight.detach()
    np.testing.assert_array_equal(model.weights["mask_head/logits/kernel"], kernel[1:, :, 0, 0].T)


def test_every_wrapping_and_spelling_gives_the_same_model(net, tmp_path):
    state = net.state_dict()
    save_file(state, tmp_path / "plain.safetensors")
    wrapped = {f"module.{name}": x for name, x in in_old_spelling(state).items()}
    torch.save({"model": wrapped, "args": argparse.Namespace(lr=1), "epoch": 3}, tmp_path / "a.pt")
    expected = convert(tmp_path / "plain.safetensors", tmp_path / "model", classes=CLASSES)
    assert from_torchvision(tmp_path / "a.pt", CLASSES).fingerprint == expected.fingerprint
    with pytest.raises(InputError, match="another model"):
        convert(tmp_path / "a.pt", tmp_path / "model", classes=CLASSES[::-1])
    with pytest.raises(InputError, match="s4jax convert"):
        models.load(tmp_path / "a.pt")


def test_the_published_weights_get_cocos_names_and_no_epsilon_and_can_start_training(tmp_path):
    state = in_old_spelling(narrow(91).state_dict())
    save_file(state, tmp_path / "coco.safetensors")
    model = from_torchvision(tmp_path / "coco.safetensors")
    theirs = detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"][1:]
    assert [re.sub(r"unused \d+", "N/A", name) for name in model.card.classes] == theirs
    scale = state["backbone.body.bn1.weight"] / state["backbone.body.bn1.running_var"].sqrt()
    np.testing.assert_allclose(model.weights["backbone/conv1/scale"], scale, rtol=1e-6)

    sizes = {"model.depth": 18, "model.fpn_channels": 8, "model.box_head_width": 16}
    config = configs.load("objects_resnet50", sizes)
    detector = Detector(initial.inherit_architecture(model, config).model, 2)
    assert detector.config.torchvision_geometry
    assert "box_head/fc1/kernel" in initial.from_model(model, detector, CLASSES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone.body.layer2.0.bn1.running_var": None}, "lacks .*layer2.0.bn1.running_var"),
        ({"backbone.body.conv1.weight": None}, "lacks backbone.body.conv1.weight"),
        ({"roi_heads.keypoint_head.0.bias": torch.ones(1)}, "keypoint_head.0.bias has no place"),
        ({"rpn.head.cls_logits.bias": torch.ones(15)}, r"cls_logits.bias is \(15,\)"),
        ({"rpn.head.cls_logits.bias": torch.ones(3) / 0}, "cls_logits.bias .* not finite"),
        ({"roi_heads.box_head.0.0.weight": torch.ones(1)}, "v2 architecture"),
        ({"roi_heads.box_predictor.cls_score.weight": torch.ones(6, 16)}, "5 class.*--classes"),
        ({"epoch": 3}, "epoch is not a tensor"),
        ({"code": torch.nn.ReLU()}, "more than weights"),
    ],
)
def test_what_does_not_fit_is_named(net, tmp_path, changes, message):
    state = {name: x for name, x in (net.state_dict() | changes).items() if x is not None}
    torch.save(state, tmp_path / "net.pth")
    with pytest.raises(InputError, match=rf"net\.pth.*{message}"):
        from_torchvision(tmp_path / "net.pth", CLASSES)


def test_a_damaged_file_and_a_missing_torch_are_explained(tmp_path, monkeypatch):
    for name in ("net.safetensors", "net.pth"):
        (tmp_path / name).write_bytes(b"no weights")
        with pytest.raises(InputError, match=f"{name}.*damaged"):
            from_torchvision(tmp_path / name)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="pip install torch"):
        from_torchvision(tmp_path / "net.pth")
