"""What `selftrain` keeps in its workdir for the report, so that the page needs no model or data."""

import dataclasses
from collections.abc import Callable

import pydantic
from etils import epath

from s4jax import files, hosts
from s4jax.errors import InputError
from s4jax.report.findings import Mining, Validation

_FILES = {Mining: "mining.json", Validation: "validation.json"}


def keep[Finding: (Mining, Validation)](
    folder: epath.Path, kind: type[Finding], find: Callable[[], Finding]
) -> Finding:
    """Stores a finding for the page, unless the run has done so before. Only the leader finds."""
    path = folder / _FILES[kind]

    def store() -> None:
        if not path.exists():
            files.write_json(path, dataclasses.asdict(find()))

    hosts.once(store)
    return _read(path, kind)


def kept[Finding: (Mining, Validation)](folder: epath.Path, kind: type[Finding]) -> Finding | None:
    path = folder / _FILES[kind]
    return _read(path, kind) if path.exists() else None


def _read[Finding: (Mining, Validation)](path: epath.Path, kind: type[Finding]) -> Finding:
    try:
        return pydantic.TypeAdapter(kind).validate_python(files.read_json(path))
    except pydantic.ValidationError as error:
        raise InputError(f"{path} is damaged. Delete it and rerun selftrain: {error}") from error
