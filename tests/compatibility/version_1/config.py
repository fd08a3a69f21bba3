"""Config of the stored runs: a minimal Mask R-CNN with the training recipe of `objects`.

Do not edit: the runs' job.json files contain these values, and a run resumes only if they match.
"""

from s4jax.config import defaults


def get_config():
    config = defaults()
    config.update(needs_accelerator=False, metric="voc07")
    config.model.update(
        depth=18,
        width=1,
        fpn_channels=4,
        box_head_width=12,
        masks=True,
        mask_channels=4,
        mask_layers=1,
        anchor_sizes=(16, 24, 32, 48, 64),
        anchor_ratios=(1.0,),
        short_side=64,
        long_side=64,
        candidates=16,
        proposals=16,
        max_detections=4,
    )
    config.loss.update(anchors=32, rois=16, candidates=16, proposals=16)
    config.augment.update(canvas=(64, 64), scale=(0.8, 1.2), stretch=1.2, colour=0.3)
    config.train.update(
        backbone="",
        frozen_stages=1,
        steps=2048,
        batch_size=2,
        reference_batch_size=2,
        optimizer="adamw",
        learning_rate=5e-3,
        backbone_rate=0.2,
        weight_decay=0.05,
        warmup=0.05,
        average=0.2,
        validations=1,
        checkpoint_every=2048,
    )
    config.mining.update(miner="calibrated", ignore_score=0.3, chances=(0.05, 0.15))
    config.selector.update(
        mirror=True, min_score=0.05, candidates=4, positive_iou=0.5, roi_width=4, box_width=4
    )
    config.student.update(length=16 / 2048, blend=0.5)
    return config
