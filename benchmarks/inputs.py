"""Images a second from the input pipeline alone, for each core and on all of them.

python -m benchmarks.inputs --config=text --data=DATA [--config.augment.distortion=1]
"""

import argparse
import dataclasses
import json
import time

import cv2

from benchmarks.arguments import parse_with_config
from s4jax import process
from s4jax.config import Config
from s4jax.data import workers
from s4jax.data.batches import Batches
from s4jax.data.dataset import Dataset
from s4jax.data.sources import open_data

_IMAGES = 480


def measure(data: Dataset, config: Config, pool_share: float) -> dict[str, float]:
    """The data set stands in for the mined one too, whose images are decoded every time."""
    train = dataclasses.replace(config.train, pseudo_share=pool_share)
    batches = Batches([data] * 2, dataclasses.replace(config, train=train))
    steps = _IMAGES // train.batch_size
    for step in range(3 * len(data) // train.batch_size * (pool_share < 1)):
        batches(2 * steps + step)  # As in any long run, the labelled images have been seen.
    before = time.process_time()
    for step in range(steps):
        batches(step)
    rates = {"img/s a core": _IMAGES / (time.process_time() - before)}
    for count in (0, max(process.cores() // 2, 1)):
        stream = workers.stream(batches, range(2 * steps), None, len, count)
        ends = [time.perf_counter() for _ in stream]
        rates[f"img/s on all cores, {count} workers"] = _IMAGES / (ends[-1] - ends[-1 - steps])
    return {name: round(rate) for name, rate in rates.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=open_data, required=True)
    given, config = parse_with_config(parser)
    cv2.setNumThreads(1)
    shares = {"labelled": 0, "half and half": 0.5, "pool": 1}
    print(json.dumps({k: measure(given.data, config, x) for k, x in shares.items()}, indent=2))
