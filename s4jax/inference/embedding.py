"""Whole pictures as unit vectors, from a pretrained backbone."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float32, UInt8

from s4jax import runtime
from s4jax.config import ModelConfig
from s4jax.errors import InputError
from s4jax.models import initial
from s4jax.models.backbones.base import Backbone
from s4jax.models.backbones.factory import create_backbone
from s4jax.models.variables import as_variables

_CPU_BATCH, _ACCELERATOR_BATCH = 4, 64  # Pictures a device.


class Embedder:
    """A backbone on this host's devices. It compiles once for each size of picture."""

    def __init__(self, backbone: str, model: ModelConfig, precision: str = "auto") -> None:
        """`backbone` is a Hugging Face repository or a safetensors file that fits `model`."""
        if not backbone:
            raise InputError("Embeddings need pretrained weights: config.train.backbone is empty.")
        weights = initial.load_backbone_weights(backbone, model)
        network = create_backbone(model)
        self.channels = network.channels[-1]
        self._mesh = runtime.local_mesh()
        self._batch_size = self._mesh.size * (
            _CPU_BATCH if runtime.on_cpu() else _ACCELERATOR_BATCH
        )
        self._state = runtime.replicate(as_variables(weights)["params"]["backbone"], self._mesh)
        self._run = _compile(network, runtime.compute_dtype(precision), self._mesh)

    def __call__(
        self, pictures: UInt8[np.ndarray, "n side side 3"]
    ) -> Float32[np.ndarray, "n channels"]:
        """The last feature map, averaged over each picture and L2-normalised."""
        launched = []
        for start in range(0, len(pictures), self._batch_size):
            rows = np.arange(start, start + self._batch_size)
            batch = runtime.split(pictures.take(rows, axis=0, mode="clip"), self._mesh)
            launched.append(self._run(self._state, batch))
        return np.concatenate([np.empty((0, self.channels), "f4"), *launched])[: len(pictures)]


@functools.cache
def _compile(network: Backbone, dtype: Any, mesh: Mesh) -> Callable[..., Array]:
    def embed(params: dict, pictures: Array) -> Array:
        normalised = network.normalize_pixels(pictures)
        stages: Any = network.apply({"params": params}, normalised.astype(dtype))
        pooled = stages[-1].mean((1, 2), dtype=jnp.float32)
        return pooled / jnp.maximum(jnp.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)

    return runtime.compile_parallel(embed, mesh, updates=False)
