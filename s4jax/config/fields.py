"""Every setting, with its default and its range. The defaults are Detectron2's R50-FPN."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("the smaller value comes first")
    return pair


Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, multiple_of=32)]
Interval = Annotated[tuple[Positive, Positive], AfterValidator(_ascending)]
BackboneName = Literal[
    "resnet18",
    "resnet50",
    "resnet101",
    "dinov2_small",
    "dinov2_base",
    "dinov2_large",
    "dinov2_small_reg",
    "dinov2_base_reg",
    "dinov2_large_reg",
    "convnext_tiny",
    "convnext_small",
    "convnext_base",
]


@dataclass(frozen=True)
class ModelConfig:
    """The network and how it predicts. Saved with a model."""

    backbone: BackboneName = "resnet50"
    """The backbone architecture, and with it the default pretrained weights. `_reg` is DINOv2 with
    register tokens."""
    depth: Literal[18, 50, 101] | None = None
    """Selects the ResNet of this depth instead of `backbone`."""
    width: Count | None = None
    """Channels of the backbone's stem. None: the standard width, which pretrained weights need."""
    attention_window: Annotated[int, Field(ge=32, multiple_of=16)] = 640
    """For DINOv2, the largest side of an attention window in pixels. On a larger canvas, only the
    last block of each stage attends globally."""
    fpn_channels: Count = 256
    """Of each level of the feature pyramid."""
    box_head_width: Count = 1024
    """Of the box head's two hidden layers."""
    class_agnostic_boxes: bool = False
    """All classes share one box regressor, which then learns from every labelled object."""
    masks: bool = False
    """Mask R-CNN rather than Faster R-CNN."""
    mask_channels: Count = 256
    """Of the mask head's convolutions."""
    mask_layers: Count = 4
    """How many of those there are."""
    anchor_sizes: tuple[Count, Count, Count, Count, Count] = (32, 64, 128, 256, 512)
    """One size for each of P2 to P6."""
    anchor_ratios: Annotated[tuple[Positive, ...], Field(min_length=1)] = (0.5, 1.0, 2.0)
    """Height over width."""
    torchvision_geometry: bool = False
    """Rounded anchors and unaligned RoIAlign, which torchvision's weights expect."""
    short_side: Count = 800
    """Images are resized to this short side, unless the long one would then pass `long_side`."""
    long_side: Count = 1333
    """The most that a resized image's long side may be."""
    candidates: Count = 1000
    """`pre_nms_topk` per level at inference. Training raises it for dense labelled data."""
    proposals: Count = 1000
    """`post_nms_topk` at inference. Training raises it for dense labelled data."""
    proposal_nms: Share = 0.7
    """A proposal gives way to a better one that it overlaps by more than this IoU."""
    min_score: Share = 0.05
    """The lowest score that evaluation sees. Mining and `predict` have their own."""
    detection_nms: Share = 0.5
    """Likewise a detection, within its class."""
    box_voting_iou: Annotated[float, Field(gt=0, lt=1)] | None = None
    """After NMS, each box becomes the score-weighted mean of its class's candidates that overlap it
    by at least this IoU. None: no box voting."""
    max_detections: Count = 100
    """Maximum detections per image. Training raises it to the largest labelled object count."""

    @property
    def backbone_name(self) -> str:
        return self.backbone if self.depth is None else f"resnet{self.depth}"


@dataclass(frozen=True)
class LossConfig:
    """Anchor and RoI sampling, and their losses. Dense labelled data raises the counts."""

    anchors: Count = 256
    """Sampled an image, up to half of them foreground."""
    anchor_iou: Interval = (0.3, 0.7)
    """An anchor is background below the first and foreground from the second."""
    candidates: Count = 2000
    """Anchors a level that enter the RPN's NMS when training."""
    proposals: Count = 1000
    """Proposals an image when training."""
    rois: Annotated[int, Field(ge=4)] = 512
    """Sampled an image, up to a quarter of them foreground."""
    roi_iou: Share = 0.5
    """An RoI is foreground from this IoU."""
    box_beta: NonNegative = 0.0
    """Where smooth L1 turns from square to linear. 0 is plain L1; torchvision has 1/9."""
    soft_objectness: bool = False
    """Soft targets train the RPN as well as the RoI classifier."""


@dataclass(frozen=True)
class AugmentConfig:
    """How a training image reaches the canvas."""

    canvas: tuple[Side, Side] = (800, 1344)
    """Height and width, swapped for batches of upright images. What overhangs is cropped."""
    scale: Interval = (0.8, 1.0)
    """Relative to the size that the model predicts at; drawn log-uniformly."""
    stretch: Annotated[float, Field(ge=1)] = 1.0
    """The aspect ratio changes by up to this factor."""
    rotation: Annotated[float, Field(ge=0, le=180)] = 0.0
    """Up to this many degrees either way. Turning loosens a box that has no shape."""
    flip: Share = 0.5
    """The chance of a left-right mirror."""
    focus: Share = 0.0
    """The chance that a crop is placed to hold an object, rather than anywhere."""
    min_visible: Share = 0.3
    """An object with less of its box in the crop is ignored."""
    colour: Share = 0.0
    """The strength of changes to brightness, contrast, saturation and hue."""
    mosaic: Share = 0.0
    """The chance that the canvas is split between crops of four images."""
    distortion: Share = 0.0
    """The chance that a pool image is strongly recoloured, blurred and partly hidden."""
    mixup: Share = 0.0
    """The probability that a pool image is averaged with another image of the batch, keeping the
    labels of both. For the objectives `labels` and `online`."""


@dataclass(frozen=True)
class TrainConfig:
    """One training stage."""

    backbone: str = "auto"
    """Pretrained weights for `model.backbone`: a Hugging Face repository or a safetensors file.
    `auto`: its default repository. Empty: random weights."""
    frozen_stages: Annotated[int, Field(ge=0, le=5)] = 2
    """How many of the backbone's stem and four stages are frozen. A stage of DINOv2 is a quarter of
    its blocks."""
    drop_path: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The probability of skipping the backbone's last block. It rises linearly from the first."""
    remat: bool = False
    """Recompute each backbone block in the backward pass, which trades time for memory."""
    images: Count | None = 1_440_000
    """The stage's length in images seen, so that it follows the batch size. None: `epochs`."""
    epochs: Positive = 12.0
    """Where `images` is None, the stage's length in passes over its data, within `image_range`."""
    image_range: Annotated[tuple[Count, Count], AfterValidator(_ascending)] = (1000, 1_440_000)
    """The minimum and maximum number of images that `epochs` may give."""
    steps: Count | None = None
    """The stage's length in updates, in place of `images`."""
    batch_size: Count = 16
    """Images an update, over all devices."""
    accumulation: Count = 1
    """Each batch is computed in this many pieces, to save memory."""
    optimizer: Literal["sgd", "adamw"] = "sgd"
    """SGD has a momentum of 0.9."""
    learning_rate: Positive = 0.02
    """At `reference_batch_size`. It follows the batch size, or for AdamW its square root."""
    reference_batch_size: Count = 16
    """The batch size that `learning_rate` is stated for."""
    backbone_rate: Positive = 1.0
    """The backbone's learning rate, relative to the rest."""
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Layer-wise learning-rate decay: each backbone block's rate relative to the next block's."""
    weight_decay: NonNegative = 1e-4
    """Of kernels, not of biases."""
    schedule: Literal["cosine", "steps"] = "cosine"
    """How the rate falls."""
    drops: tuple[Share, ...] = (2 / 3, 8 / 9)
    """The shares of the stage after which `steps` divides the rate by 10."""
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.02
    """The share of the stage over which the rate rises."""
    clip_norm: Positive = 10.0
    """The largest gradient norm."""
    average: Share = 0.0
    """Validate and keep a moving average of the weights, spanning this share of the stage."""
    pseudo_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of images drawn from the pseudo-labels, where there are any."""
    objective: Literal["labels", "s4od", "csd", "csd_selective", "online"] = "labels"
    """What is minimised where there are pseudo-labels. `labels` is Mask R-CNN's own loss."""
    validations: Count = 10
    """Evenly spaced, the last at the end."""
    checkpoint_every: Count = 500
    """In updates."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Decides the initial weights, the batches and the sampling."""

    @property
    def total_steps(self) -> int:
        return self.steps or math.ceil((self.images or self.image_range[0]) / self.batch_size)

    @property
    def peak_rate(self) -> float:
        ratio = self.batch_size / self.reference_batch_size
        return self.learning_rate * (ratio if self.optimizer == "sgd" else math.sqrt(ratio))


@dataclass(frozen=True)
class ConsistencyConfig:
    """The consistency term of the objectives `s4od` and, for its first two fields, `csd…`."""

    weight: NonNegative = 1.0
    """Beside the other terms of the loss, which have 1."""
    ramp: Share = 0.3
    """The share of the stage over which the weight rises from 0."""
    literal: bool = False
    """Eq. 5 as printed: features are not normalised, and an image's boxes are summed."""
    turns: Annotated[tuple[Literal[0, 90, 180, 270], ...], Field(min_length=1)] = (90, 180, 270)
    """The second view is turned by one of these."""
    flip: Share = 0.5
    """The chance that it is mirrored."""
    crop: Annotated[float, Field(ge=0.5, le=1)] = 0.9
    """The share of each side that it keeps, where that cuts no positive."""


@dataclass(frozen=True)
class OnlineConfig:
    """The objective `online`, whose teacher is the moving average that `train.average` sets."""

    positive_score: Share | None = None
    """Detections from this score up are positives. None: one for each class, by `thresholds`."""
    thresholds: Literal["validation", "class_count"] = "validation"
    """`validation`: the initial model's validated thresholds. `class_count`: those at which it
    finds as many objects per pool image as a labelled image has (LabelMatch)."""
    ignore_score: Share | None = 0.3
    """Other detections from this score up are ignored."""
    ema_ramp: bool = False
    """The EMA window starts at one step and grows by a quarter step per update (MixPL)."""
    weight_background: bool = False
    """Weight a background RoI's loss by the teacher's background probability (Soft Teacher)."""


@dataclass(frozen=True)
class MiningConfig:
    """From a teacher's detections to pseudo-labels."""

    miner: Literal[
        "threshold", "selective", "calibrated", "base_trans", "gen_straight", "gen_loop", "none"
    ] = "threshold"
    """For still images. Video is always mined by tracking."""
    positive_score: Share | None = None
    """Detections from this score up are positives. None: the teacher's validated threshold."""
    ignore_score: Share | None = None
    """Other detections from this score up are ignored."""
    chances: Annotated[tuple[Share, Share], AfterValidator(_ascending)] = (0.3, 0.3)
    """For `calibrated`: by its chance of being right, a box is ignored from the first and positive
    from the second."""
    soft_chances: bool = True
    """For `calibrated`: a positive is trained towards its chance, not towards 1."""
    balance: bool = False
    """The balance loss: a detector's label is trained towards its score, not towards 1."""
    frame_folders: bool = False
    """Each of the pool's folders of images is a video."""
    frame_budget: Count | None = None
    """Frames of video to mine, in whole bursts. None: all."""
    clips_at_once: Count = 4
    """At most, and never more than one a core. Each takes up to 2 GB at 1080p."""

    @property
    def needs_selector(self) -> bool:
        return self.miner in ("selective", "calibrated")


@dataclass(frozen=True)
class SelectorConfig:
    """The selective net, which the miners `selective` and `calibrated` need. Saved with a model."""

    zooms: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1.0,)
    """The sizes at which the teacher sees each image, relative to its own. The views vote."""
    mirror: bool = False
    """Each of those is seen in a mirror too."""
    min_score: Share = 0.01
    """Boxes scored lower never reach the net."""
    candidates: Count = 100
    """The most boxes an image, unless the model's own `max_detections` is more."""
    negative_iou: Share = 0.05
    """Eq. 3's lower bound: a box that overlaps no object by more than this is negative."""
    positive_iou: Share | None = 0.6
    """Its upper bound. None: the value that gives the positives the best AP."""
    roi_width: Annotated[int, Field(ge=0)] = 512
    """Of the tower for RoI features. 0: none."""
    box_width: Count = 128
    """Of the tower for the score, the geometry and the views' agreement."""
    prior: NonNegative | None = 30.0
    """How firmly the towers' weights are held to 0. None: 10, 100 or 1000, by cross-validation."""
    changed_images: Annotated[int, Field(ge=0)] | None = None
    """The most labelled images that it learns from, strongly changed, beside validation's."""


@dataclass(frozen=True)
class TrackingConfig:
    """The tracker and the Text Mining Module. Lengths are in distinct frames."""

    burst: Annotated[int, Field(ge=5)] = 60
    """The most frames that are tracked, and so held in memory, together."""
    radius: Count = 48
    """How many pixels from its last position an object is looked for."""
    min_correlation: Share = 0.5
    """Below this match with its template, an object counts as not found."""
    matching: Literal["mutual_best", "first_come"] = "mutual_best"
    """How detections join trajectories: by the paper's Eq. 4 and 5, or in their order."""
    theta: Share = 0.3
    """A detection must overlap a trajectory by more than this IoU to continue it."""
    sure_iou: Share = 0.7
    """Above this IoU with a detection, a trajectory is not tracked first. 1 always tracks."""
    max_misses: Count = 5
    """A trajectory ends after this many frames in a row with no detection."""
    max_gap: Count = 3
    """The longest gap that yields hard positives."""
    min_run: Count = 2
    """Detections in a row that a gap needs on each side."""
    min_rank: Share = 0.0
    """A trajectory yields hard positives only if its mean score reaches this quantile of all."""
    max_covered: Share = 1.0
    """A hard positive with more of its box inside another of its class is ignored, as hidden."""
    min_margin: Share = 0.0
    """So is one nearer to the image's edge than this share of its side, as cut off."""
    min_detections: Count = 3
    """A trajectory with fewer is a hard negative."""
    min_detected_share: Share = 0.3
    """So is one that is detected in less of its frames."""
    frames_per_track: Count = 3
    """How many frames of a burst one trajectory's hard examples may bring in."""


@dataclass(frozen=True)
class GenerationConfig:
    """The video that is made from a still image."""

    frames: Annotated[int, Field(ge=3, le=17)] = 7
    """Distinct ones, the original included. The loop visits 3n - 2, and the paper at most 50."""
    rotation: Annotated[float, Field(ge=0, le=180)] = 15.0
    """The last frame is turned by up to this many degrees either way."""
    scale: Interval = (0.8, 1.25)
    """The range of the last frame's zoom."""
    tracker: Literal["exact", "template"] = "exact"
    """`exact` uses the known motion, and `template` tracks as in real video."""
    extra_frames: Annotated[int, Field(ge=0)] = 1
    """Generated frames with hard examples that are kept beside the original."""


@dataclass(frozen=True)
class StudentConfig:
    """How `selftrain` trains a student. Lengths are relative to `train`'s, the teacher's."""

    start: Literal["teacher", "imagenet"] = "teacher"
    """`imagenet` starts where the first teacher did, from `train.backbone`."""
    length: Positive = 1.0
    """Of the stage that has pseudo-labels."""
    epochs: Positive | None = None
    """If set, that stage ends after this many passes over the pool, if `length` is longer."""
    distillation_length: Positive = 3.0
    """Replaces `length` if `start` is `teacher` but `--teacher` has another architecture."""
    fine_tuning: NonNegative = 0.0
    """Above 0, that stage has pseudo-labels alone, and one this long on the labels follows it."""
    blend: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Its teacher's share in an average of their weights, unless it validates as well without."""
    pseudo_images: Count | None = None
    """Train on at most this many of the mined images, drawn at random. None: all."""


@dataclass(frozen=True)
class Config:
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()
    augment: AugmentConfig = AugmentConfig()
    train: TrainConfig = TrainConfig()
    consistency: ConsistencyConfig = ConsistencyConfig()
    online: OnlineConfig = OnlineConfig()
    mining: MiningConfig = MiningConfig()
    selector: SelectorConfig = SelectorConfig()
    tracking: TrackingConfig = TrackingConfig()
    generation: GenerationConfig = GenerationConfig()
    student: StudentConfig = StudentConfig()
    metric: Literal["coco", "voc07", "icdar15", "td500"] = "coco"
    """What validation measures."""
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    """The approximate fraction of the labelled images that `selftrain` validates on, if it is given
    no others."""
    rounds: Count = 1
    """Self-training stops sooner if a student does not beat its teacher on validation."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the network's arithmetic. `auto` is bfloat16 on accelerators and float32 on a CPU.
    An accelerator shortens float32 factors too, unless `JAX_DEFAULT_MATMUL_PRECISION=highest`."""
    needs_accelerator: bool = True
    """Refuse to start on a CPU, where this much training would take weeks."""
