"""The tracker and TMM beside a plain tracker, and the memory that mining a clip takes.

    python -m benchmarks.tracking

The scene is generated: a 720p pan over textured words, a sixth of whose detections are missing.
"""

import dataclasses
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from benchmarks import street
from s4jax.config import TrackingConfig
from s4jax.data.frames import Frame
from s4jax.geometry import affine
from s4jax.mining.miner import Follow
from s4jax.mining.threshold import ThresholdMiner
from s4jax.mining.video import VideoMiner
from s4jax.structures import Detections, Source


class PlainTracker:
    """Grey `matchTemplate` at full resolution, 100 pixels either way."""

    is_exact = False

    def __init__(self, frames: Sequence[np.ndarray]) -> None:
        self._frames = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]

    def start(self, frame: int, box: np.ndarray) -> Follow:
        x0, y0, x1, y1 = box.round().astype(int)
        template = self._frames[frame][y0:y1, x0:x1]

        def follow(frame: int, guess: np.ndarray) -> np.ndarray | None:
            left, top, right, bottom = np.add(guess, [-100, -100, 100, 100]).clip(0).astype(int)
            window = self._frames[frame][top:bottom, left:right]
            scores = cv2.matchTemplate(window, template, cv2.TM_CCOEFF_NORMED)
            _, score, _, (x, y) = cv2.minMaxLoc(scores)
            return affine.translation(left + x - x0, top + y - y0) if score >= 0.5 else None

        return follow


def scene(objects: int, length: int) -> Iterator[tuple[Frame, Detections, np.ndarray]]:
    """Each frame, its detections and its true boxes."""
    rng = np.random.default_rng(0)

    def texture(width: int, height: int, grain: int) -> np.ndarray:
        coarse = rng.integers(256, size=(height // grain, width // grain, 3), dtype=np.uint8)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    world, words = texture(1440, 800, 80), []
    for cell in rng.permutation(100)[:objects]:
        x, y = 170 + 110 * (cell % 10), 90 + 62 * (cell // 10)
        width, height = rng.integers((40, 16), (100, 40))
        world[y : y + height, x : x + width] = texture(width, height, 5)
        words.append([x, y, x + width, y + height])
    for t in range(length):
        x, y = round(80 + 78 * np.sin(t / 12)), round(40 + 38 * np.cos(t / 17))
        true = np.subtract(words, [x, y, x, y])
        seen = (true + rng.normal(0, 1, true.shape))[rng.random(objects) > 1 / 6]
        pixels = np.ascontiguousarray(world[y : y + 720, x : x + 1280])
        yield Frame(Source("scene", frame=t), pixels), Detections.of(seen), true


def speed(objects: int) -> dict:
    frames, found, truth = zip(*scene(objects, TrackingConfig.burst), strict=True)
    ours = VideoMiner(ThresholdMiner(0.5), TrackingConfig())
    always = dataclasses.replace(ours, config=TrackingConfig(sure_iou=1))
    miners = ours, always, dataclasses.replace(always, tracker=PlainTracker)
    seconds: dict[str, list[float]] = {"s4jax": [], "s4jax, tracking everything": [], "plain": []}
    result: dict = {}
    for _ in range(3):
        for name, miner in zip(seconds, miners, strict=True):
            start = time.perf_counter()
            shots = list(miner.label(frames, lambda frames: zip(frames, found, strict=True)))
            seconds[name].append(time.perf_counter() - start)
            result[name] = street.score([labels for shot in shots for _, labels in shot], truth)
            result[name]["frames_a_second"] = round(len(frames) / statistics.median(seconds[name]))
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    return result | {"ratio": round(medians["plain"] / medians["s4jax"], 1)}


def peak_megabytes(length: int) -> int:
    """Of `s4jax mine`, from a video file and its detections to records."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, lines = pathlib.Path(scratch), []
        writer = cv2.VideoWriter(
            f"{folder}/a.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720)
        )
        for number, (frame, found, _) in enumerate(scene(5, length), 1):
            writer.write(frame.pixels)
            lines += [f"{number},-1,{a},{b},{c - a},{d - b},1" for a, b, c, d in found.boxes]
        writer.release()
        (folder / "det.txt").write_text("\n".join(lines))
        flags = "--config=demo --pool=a.mp4 --detections=det.txt --classes=text --out=out"
        command = [sys.executable, "-m", "s4jax", "mine", *flags.split()]
        job = subprocess.Popen(command, cwd=folder, stdout=sys.stderr)
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit("Mining failed.")
    return usage.ru_maxrss // 1024


if __name__ == "__main__":
    # A child's peak starts at its parent's size, so memory is measured while this one is small.
    report: dict = {f"peak MB, {length} frames": peak_megabytes(length) for length in (150, 1500)}
    print(json.dumps(report | {f"{count} objects": speed(count) for count in (5, 100)}, indent=2))
