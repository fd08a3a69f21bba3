"""Mined labels against the truth, on a real video with a real, noisy detector.

    python -m benchmarks.street STREET_VIDEO_FOLDER [--model=MODEL]

The detections are the folder's det.txt, or else the model's, whose one class is people.
Settings are chosen on frames 1 to 175 and every later frame is scored, whether or not `mine`
would keep it. An ignore counts as not predicted.
"""

import argparse
import dataclasses
import json
from collections.abc import Sequence

import numpy as np
from etils import epath

from s4jax import config
from s4jax.config import MiningConfig, TrackingConfig
from s4jax.data import pools
from s4jax.geometry import boxes
from s4jax.mining.association import mutual_best
from s4jax.mining.threshold import ThresholdMiner
from s4jax.mining.video import VideoMiner
from s4jax.models.model import load
from s4jax.selftrain.detection import CachingDetector
from s4jax.selftrain.outside import OutsideDetector
from s4jax.structures import Objects, Origin, State

_TUNING = 175
_THRESHOLDS = [step / 20 for step in range(20)]
_SEARCH = {
    "min_margin": (0.0, 0.0125),
    "min_rank": (0.0, 0.25, 0.4, 0.5),
    "max_covered": (1.0, 0.5, 0.3),
    "min_detections": (3, 6, 9),
    "min_run": (2, 3, 4),
    "min_correlation": (0.5, 0.7, 0.85),
    "max_gap": (1, 2, 3),
}
"""One setting after another."""


def score(labels: Sequence[Objects], truth: Sequence[np.ndarray]) -> dict[str, float]:
    """Hard examples are judged after the detections: a second box on one person is wrong."""
    right: dict[str, list[bool]] = {"detections": [], "hard_positives": [], "hard_negatives": []}
    for objects, wanted in zip(labels, truth, strict=True):
        positive, tracked = objects.states == State.POSITIVE, objects.origins == Origin.TRACKER
        groups = positive & ~tracked, positive & tracked, objects.states == State.HARD_NEGATIVE
        for name, rows in zip(right, groups, strict=True):
            found = mutual_best(boxes.iou(objects.boxes[rows], wanted), 0.5)
            hits = np.isin(np.arange(rows.sum()), list(found.values()))
            right[name] += list(~hits if name == "hard_negatives" else hits)
            wanted = np.delete(wanted, list(found), axis=0)
    positives = right["detections"] + right["hard_positives"]
    result = {"f": 2 * np.sum(positives) / (len(positives) + sum(map(len, truth)))}
    for name, verdicts in right.items():
        if verdicts:
            result |= {name: len(verdicts), f"{name}_precision": np.mean(verdicts)}
    return {name: round(float(value), 4) for name, value in result.items()}


def measure(folder: epath.Path, model: epath.Path | None) -> dict:
    pool = pools.open_pool(folder / "adl-rundle-6.mp4", MiningConfig())
    part = pools.parts(pool, TrackingConfig.burst, None)[0]()
    frames = list(part.read())
    detect, true = (
        OutsideDetector(folder / name, ("person",), (1080, 1920), (0, 100)).on(pool)
        for name in ("det.txt", "gt.txt")
    )
    detect = CachingDetector(load(model)).on(part) if model else detect
    detected = list(detect(frames))
    truth = [found.boxes for _, found in true(frames)]
    tuning, test = slice(_TUNING), slice(_TUNING, None)

    def raw(threshold: float, rows: slice) -> dict:
        kept = (found[found.scores >= threshold] for _, found in detected[rows])
        return score([Objects.of(**vars(each)) for each in kept], truth[rows])

    def mined(miner: VideoMiner, rows: slice) -> dict:
        shots = miner.label(frames[rows], lambda _: iter(detected[rows]))
        return score([objects for shot in shots for _, objects in shot], truth[rows])

    def merit(miner: VideoMiner) -> tuple[float, float]:
        """Hard positives as precise as the detections, and then the best F."""
        scores = mined(miner, tuning)
        lead = scores.get("hard_positives_precision", 0) - scores["detections_precision"]
        return min(lead, 0), scores["f"]

    best = max(_THRESHOLDS, key=lambda threshold: raw(threshold, tuning)["f"])
    result = {
        "raw": {"threshold": best} | raw(best, test),
        "raw, at the test frames' best threshold": max(
            raw(each, test)["f"] for each in _THRESHOLDS
        ),
    }
    for matching in ("mutual_best", "first_come"):
        miner = VideoMiner(ThresholdMiner(best), TrackingConfig(matching=matching))
        result[f"{matching}, the paper's rule"] = mined(miner, test)
        preset = config.load("objects_resnet50", {"tracking.matching": matching}).tracking
        result[f"{matching}, the objects preset"] = mined(VideoMiner(miner.by_score, preset), test)
        for name, values in _SEARCH.items():
            configs = (dataclasses.replace(miner.config, **{name: value}) for value in values)
            miner = max((VideoMiner(miner.by_score, each) for each in configs), key=merit)
        chosen = {name: getattr(miner.config, name) for name in _SEARCH}
        result[f"{matching}, tuned"] = chosen | mined(miner, test)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=epath.Path)
    parser.add_argument("--model", type=epath.Path)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
