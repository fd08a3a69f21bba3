"""The arrays in a PyTorch checkpoint."""

import argparse
from collections.abc import Mapping

import numpy as np
import safetensors.numpy
from etils import epath

from s4jax import files
from s4jax.errors import InputError
from s4jax.models import arrays


def read(path: epath.Path) -> dict[str, np.ndarray]:
    """As float32, and without the prefix that training on several devices adds to each name."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with files.on_disk(path) as local:
        reader = _read_safetensors if path.suffix.lower() == arrays.SUFFIX else _read_pickle
        state = reader(local, path)
    return {name.removeprefix("module."): np.asarray(x, np.float32) for name, x in state.items()}


def _read_safetensors(local: str, path: epath.Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(local)
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is not a safetensors file, or is damaged: {error}") from error


def _read_pickle(local: str, path: epath.Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ImportError as error:
        raise InputError(
            f"{path} can be read only with PyTorch, which is not installed. Run "
            "`pip install torch`, or give the weights as a .safetensors file."
        ) from error
    try:
        # torchvision's reference scripts save their command line beside the weights.
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = torch.load(local, map_location="cpu", weights_only=True)
    except Exception as error:  # An unpickler can fail in any way.
        raise InputError(
            f"{path} is damaged, or holds more than weights ({type(error).__name__}). Code in a "
            "checkpoint is never run: save `model.state_dict()` rather than the model."
        ) from error
    state = content.get("model", content) if isinstance(content, Mapping) else content
    if not isinstance(state, Mapping):
        raise InputError(f"{path} holds a {type(state).__name__}, not a state dict.")
    if others := [str(name) for name, x in state.items() if not torch.is_tensor(x)]:
        raise InputError(
            f"{path} is no state dict, bare or under the key `model`: {others[0]} is not a tensor."
        )
    return {str(name): x.detach().float().numpy() for name, x in state.items()}
