"""What a person sees of a running stage: a progress bar, TensorBoard's curves, and bad steps."""

import logging
from collections.abc import Callable, Mapping

import jax
import numpy as np
from etils import epath
from tqdm import tqdm

from s4jax import hosts
from s4jax.config import TrainConfig
from s4jax.errors import InputError
from s4jax.training.curves import Curves
from s4jax.training.step import Metrics

LAG = 3
"""Steps that may be queued on the devices."""

_WINDOW = 20  # Steps whose metrics are fetched, and averaged, together.
_MAX_FAILURES = 20  # In a row.

_log = logging.getLogger(__name__)


class Progress:
    def __init__(
        self, workdir: epath.Path, config: TrainConfig, start: int, images_in: Callable[[int], str]
    ) -> None:
        """Steps count from 1. `images_in` names those of a step."""
        self._curves = Curves(workdir, start) if hosts.is_leader() else None
        self._batch_size, self._images_in = config.batch_size, images_in
        self._pending: list[tuple[int, Metrics]] = []
        self._failures = 0
        self._bar = tqdm(
            total=config.total_steps * config.batch_size,
            initial=start * config.batch_size,
            desc="training",
            unit="img",
            mininterval=1,
            disable=not hosts.is_leader(),
        )

    def record(self, step: int, metrics: Metrics) -> None:
        """Waits only for a step that is behind the newest, so the devices are never left idle."""
        self._pending.append((step, metrics))
        jax.block_until_ready(self._pending[-LAG - 1 : -LAG])
        self._bar.update(self._batch_size)
        if len(self._pending) == _WINDOW + LAG:
            self.flush(_WINDOW)

    def flush(self, count: int | None = None) -> None:
        """Averages the oldest `count` steps, or all. Stops a stage that has diverged."""
        window = jax.device_get(self._pending[:count])
        del self._pending[:count]
        finite = [metrics for step, metrics in window if self._is_finite(step, metrics)]
        if finite:
            means = {name: float(np.mean([each[name] for each in finite])) for name in finite[0]}
            self.write("train", window[-1][0], means)
            self._bar.set_postfix(loss=f"{means['loss']:.3f}", refresh=False)

    def write(self, group: str, step: int, values: Mapping[str, float | None]) -> None:
        for name, value in values.items():
            if value is not None and self._curves:
                self._curves.add(f"{group}/{name}", step, value)

    def save(self, group: str, step: int) -> None:
        if self._curves:
            self._curves.save(step, group)

    def close(self) -> None:
        self._bar.close()

    def _is_finite(self, step: int, metrics: Metrics) -> bool:
        self._failures = 0 if np.isfinite(metrics["gradient_norm"]) else self._failures + 1
        if self._failures == _MAX_FAILURES:
            first = step - _MAX_FAILURES + 1
            raise InputError(
                f"Training diverged: the gradients of steps {first} to {step} are not finite. "
                f"The first of them had {self._images_in(first)}. Unless those images are at "
                "fault, start a new run with a lower config.train.learning_rate."
            )
        if self._failures == 1 and hosts.is_leader():
            _log.warning("Step %d is not finite, and was skipped: %s", step, self._images_in(step))
        return not self._failures
