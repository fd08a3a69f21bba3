"""What the train step minimises. A method is a miner plus one of these."""

from typing import NamedTuple, Protocol

from jaxtyping import Array, Float, PRNGKeyArray

from s4jax.data.second_view import SecondView
from s4jax.models.detector import Detector
from s4jax.structures.batch import Batch


class Term(NamedTuple):
    """A mean, kept in two parts so that the step can take it over all devices' images."""

    total: Float[Array, ""]
    samples: Array | int


class Objective(Protocol):
    @property
    def second_view(self) -> SecondView | None:
        """What batches must carry beside the first view."""

    @property
    def ramps_ema(self) -> bool:
        """Whether the EMA window starts short, so that the initial weights are soon forgotten."""

    def __call__(
        self,
        student: Detector,
        teacher: Detector | None,
        batch: Batch,
        keys: PRNGKeyArray,
        progress: Float[Array, ""],
    ) -> dict[str, Term]:
        """The named terms of the loss, for one device's images.

        Both detectors are bound to their weights. The teacher has the student's moving average, if
        one is kept, and gets no gradient. There is one random key an image, and `progress` runs
        from 0 to 1 over the stage.
        """
