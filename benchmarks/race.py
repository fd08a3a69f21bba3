"""Timing two sides in turns, so that a noisy machine slows them alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from s4jax import runtime

OURS, THEIRS = "s4jax", "torchvision"
"""What the names of each side's runners begin with."""


class Runner(NamedTuple):
    run: Callable[[], Any]
    """Returns once its device has finished."""
    images: int
    lead_in: Callable[[], Any] = tuple
    """Comes before each run, and is not timed."""


def rates(runners: Mapping[str, Runner], turns: int) -> dict[str, float]:
    """Each runner's median images a second, after one turn to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(1 + turns):
        for name, runner in runners.items():
            runner.lead_in()
            start = time.perf_counter()
            runner.run()
            seconds[name].append(time.perf_counter() - start)
    return {name: runners[name].images / statistics.median(x[1:]) for name, x in seconds.items()}


def race(runners: Mapping[str, Runner], turns: int) -> dict[str, float]:
    """The rates, and the ratio of the two sides' best."""
    found = rates(runners, turns)
    ratio = best(found, OURS) / best(found, THEIRS)
    return {name: round(rate, 3) for name, rate in (found | {"ratio": ratio}).items()}


def best(found: Mapping[str, float], side: str) -> float:
    return max(rate for name, rate in found.items() if name.startswith(side))


def matmul_rate(dtype: Any) -> float:
    """Floating-point operations a second, on large square matrices."""
    side, repeats = (2048, 2) if runtime.on_cpu() else (8192, 20)
    x = jax.random.normal(jax.random.key(0), (side, side), dtype)
    product = jax.jit(jnp.matmul)
    runner = Runner(lambda: jax.block_until_ready([product(x, x) for _ in range(repeats)]), repeats)
    return 2 * side**3 * rates({"": runner}, turns=5)[""]
