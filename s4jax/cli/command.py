"""A command: its flags, and the function that is called with their values."""

import dataclasses
import logging
import re
import types
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags as absl_flags

from s4jax.errors import InputError

_OVERRIDE = "--config."


@dataclasses.dataclass(frozen=True)
class Flag:
    name: str
    help: str
    define: Callable[..., Any] = absl_flags.DEFINE_string
    default: Any = None
    required: bool = False


CONFIG = Flag(
    "config",
    "A preset's name or a Python file. Override any field like this: --config.train.steps=500",
    required=True,
)

MODEL = Flag("model", "A model's folder, such as RUN/model.", required=True)
JSON = Flag("json", "Print JSON.", absl_flags.DEFINE_bool, False)
HOSTS = (
    Flag("coordinator", "Host 0's ADDRESS:PORT, or `auto` on a TPU pod, Slurm or Open MPI."),
    Flag("host", "With an ADDRESS:PORT, I/N: this is host I of N, counted from 0."),
)


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    summary: str
    flags: Sequence[Flag]
    function: Callable[[Any], object]
    """Takes the flags as attributes, with `operands`, and gives what to print."""
    operand: str = ""
    """What the one positional argument is called. Ending in `...`, there may be more."""
    settings: tuple[str, ...] = ("",)
    """How the names of the config fields that it reads begin."""
    unread: tuple[str, ...] = ()
    """The same for those that it does not read, where that list is the shorter."""

    def __call__(self, arguments: Sequence[str]) -> object:
        values = self._flag_values()
        overrides, rest = _split_overrides(arguments) if "config" in values else ({}, arguments)
        try:
            _, *operands = values([self.name, *rest])
        except absl_flags.UnrecognizedFlagError as error:
            raise InputError(f"{error}\nUsage: {self.usage()}") from error
        missing = [
            each.name
            for each in self.flags
            if each.required and values[each.name].value in (None, "")
        ]
        if missing:
            raise InputError(f"--{missing[0]} is missing.\nUsage: {self.usage()}")
        if len(operands) != bool(self.operand) and not (operands and self.operand.endswith("...")):
            wanted = self.operand or "only flags"
            raise InputError(f"Expected {wanted}, but got {operands}.\nUsage: {self.usage()}")
        given = types.SimpleNamespace(**values.flag_values_dict(), operands=operands)
        if "config" in values:
            from s4jax import config

            given.config = config.load(given.config, overrides)
            if unread := [field for field in overrides if not self._reads(field)]:
                raise InputError(f"{_OVERRIDE}{unread[0]} would have no effect on `{self.name}`.")
        if "host" in values and (given.coordinator or given.host):
            return self._on_all_hosts(given)
        return self.function(given)

    def usage(self) -> str:
        required = (f"--{each.name}={each.name.upper()}" for each in self.flags if each.required)
        return " ".join(filter(None, ["s4jax", self.name, self.operand, *required, "[FLAGS]"]))

    def help(self) -> str:
        rows = (f"  --{each.name:<12} {each.help}" for each in self.flags)
        return "\n".join([f"Usage: {self.usage()}", "", self.summary, "", *rows])

    def _reads(self, field: str) -> bool:
        return field.startswith(self.settings) and not field.startswith(self.unread)

    def _on_all_hosts(self, given: Any) -> object:
        """Only the leader speaks, unless something is wrong."""
        from s4jax import hosts

        place, address = place_in(given, "host"), given.coordinator or ""
        if not re.fullmatch(r".+:\d+" if place else "auto", address):
            raise InputError("Give --coordinator=ADDRESS:PORT --host=I/N, or --coordinator=auto.")
        with hosts.joined(address, place):
            if not hosts.is_leader():
                logging.getLogger("s4jax").setLevel(logging.WARNING)
            result = self.function(given)
            return result if hosts.is_leader() else f"Host {hosts.index()} is done."

    def _flag_values(self) -> absl_flags.FlagValues:
        values = absl_flags.FlagValues()
        for each in self.flags:
            each.define(each.name, each.default, help=each.help, flag_values=values)
        return values


def pair(given: Any, name: str, separator: str) -> Any:
    """The two numbers of a flag such as `--frame_size=1920x1080`, if it was given."""
    text, number = getattr(given, name), r"(-?\d+(?:\.\d+)?)"
    if text is None:
        return None
    if not (found := re.fullmatch(f"{number}{separator}{number}", text)):
        raise InputError(f"--{name}={text} is not two numbers with {separator!r} between them.")
    return float(found[1]), float(found[2])


def place_in(given: Any, name: str) -> tuple[int, int] | None:
    """The two numbers of a flag such as `--shard=0/4`, if it was given."""
    if (text := getattr(given, name)) is None:
        return None
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(f"--{name}={text} is not I/N with I counted from 0, such as 0/4")
    return int(found[1]), int(found[2])


def _split_overrides(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Takes out `--config.field=value` and `--config.field value`."""
    overrides, rest, stream = {}, [], iter(arguments)
    for argument in stream:
        if argument.startswith(_OVERRIDE):
            field, equals, value = argument.removeprefix(_OVERRIDE).partition("=")
            overrides[field] = value if equals else next(stream, "")
        else:
            rest.append(argument)
    return overrides, rest
