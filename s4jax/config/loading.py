"""From a preset or a file, plus overrides, to a checked `Config`."""

import ast
import contextlib
import contextvars
import dataclasses
import difflib
import json
import pathlib
import runpy
from collections.abc import Iterable, Mapping
from typing import Any

import pydantic
from ml_collections import ConfigDict

from s4jax.config.fields import Config
from s4jax.errors import InputError

_PRESETS = pathlib.Path(__file__).parents[1] / "configs"
_base_backbones: contextvars.ContextVar[set[str]] = contextvars.ContextVar("base_backbones")
"""While `get_config()` runs, the `model.backbone` of each preset that it has loaded."""


def defaults() -> ConfigDict:
    """Every field at its default: where a config file starts."""
    return ConfigDict(dataclasses.asdict(Config()), type_safe=False).lock()


def presets() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("[!_]*.py"))


def preset(name: str) -> ConfigDict:
    """The fields of a preset, or of a Python file that defines `get_config()`, still editable.

    As in ml_collections, `name:text` calls `get_config("text")`.
    """
    name, *variant = [name] if pathlib.Path(name).is_file() else name.split(":", 1)
    path = _PRESETS / f"{name}.py" if name in presets() else pathlib.Path(name)
    if not path.is_file():
        raise InputError(f"{name} is no file and no preset. The presets: {', '.join(presets())}")
    base_backbones: set[str] = {Config().model.backbone}
    token = _base_backbones.set(base_backbones)
    try:
        config = runpy.run_path(str(path))["get_config"](*variant)
    except Exception as error:  # It is the user's own code, and can fail in any way.
        raise InputError(f"{path}: calling get_config() failed: {error!r}") from error
    finally:
        _base_backbones.reset(token)
    if not isinstance(config, ConfigDict):
        raise InputError(f"{path}: get_config() must return a ConfigDict, not {config!r}")
    stated = flatten(config.to_dict())
    if "model.backbone" in stated:
        if stated["model.backbone"] not in base_backbones:  # This file set it.
            _require_one_backbone(stated, str(path))
        _base_backbones.get(set()).add(stated["model.backbone"])
    return config


def load(name: str, overrides: Mapping[str, Any] | None = None) -> Config:
    """A preset or file with overrides such as `{"train.steps": 500}`, as values or as text."""
    stated, overrides = flatten(preset(name).to_dict()), overrides or {}
    _require_known([*stated, *overrides])
    _require_one_backbone(overrides, "The overrides")
    config = defaults()
    config.update_from_flattened_dict(stated)
    config.update_from_flattened_dict(
        {
            path: value if isinstance(config[path], str) else _literal(value)
            for path, value in overrides.items()
        }
    )
    if "model.backbone" in overrides and "model.depth" not in overrides:
        config.model.depth = None  # A config file's depth would take precedence over the flag.
    try:
        return pydantic.TypeAdapter(Config).validate_python(config.to_dict())
    except pydantic.ValidationError as error:
        faults = (
            f"config.{'.'.join(map(str, fault['loc']))} = {fault['input']!r}: {fault['msg']}"
            for fault in error.errors()
        )
        raise InputError("\n".join(faults)) from error


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def differences(
    before: Mapping[str, Any],
    now: Mapping[str, Any],
    words: str = "{key} was {old!r} and is now {new!r}",
) -> list[str]:
    """How two descriptions of a job differ, in words, once both have been stored as JSON.

    A nested setting that only one side knows came or went with a release of s4jax, and is passed.
    """
    old, new = (flatten(json.loads(json.dumps(dict(side)))) for side in (before, now))
    keys = (key for key in {*old, *new} if "." not in key or (key in old and key in new))
    return [
        words.format(key=key, old=old.get(key), new=new.get(key))
        for key in sorted(keys)
        if old.get(key) != new.get(key)
    ]


def _require_known(paths: Iterable[str]) -> None:
    known = flatten(defaults().to_dict())
    for path in paths:
        if path not in known:
            (nearest,) = difflib.get_close_matches(path, known, n=1, cutoff=0)
            raise InputError(f"config.{path} does not exist. Did you mean config.{nearest}?")


def _require_one_backbone(fields: Mapping[str, Any], location: str) -> None:
    """Rejects a `model.backbone` that `model.depth` would silently override."""
    backbone, depth = fields.get("model.backbone"), _literal(fields.get("model.depth"))
    if backbone is not None and depth is not None and backbone != f"resnet{depth}":
        raise InputError(
            f"{location}: model.depth={depth} selects resnet{depth}, which conflicts with "
            f"model.backbone={backbone!r}. Set model.backbone only, and model.depth to None."
        )


def _literal(value: Any) -> Any:
    """Reads `(1, 2)` or `None`. Other text is left for validation to convert or refuse."""
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(value)
    return value
