"""The types that travel between packages."""

from s4jax.structures.detections import Detections
from s4jax.structures.example import Example, Objects, Source
from s4jax.structures.labels import Origin, State

__all__ = ["Detections", "Example", "Objects", "Origin", "Source", "State"]
