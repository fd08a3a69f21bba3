"""The user's s4jax command, and the flags that give each process its place in it."""

import dataclasses
import itertools
import posixpath
from collections.abc import Iterable, Iterator, Mapping

_COMMANDS = ("train", "selftrain", "evaluate", "mine")
FIND_PEERS = ("--coordinator=auto",)


class LaunchError(Exception):
    """Something that the user must put right."""


@dataclasses.dataclass(frozen=True)
class Job:
    arguments: tuple[str, ...]
    environment: Mapping[str, str]
    retries: int

    @property
    def is_mining(self) -> bool:
        return self.arguments[:1] == ("mine",)

    def place(self, index: object, hosts: int, coordinator: str) -> list[str]:
        """The flags of one process. Mining workers are independent, and need no coordinator."""
        if self.is_mining:
            return [f"--shard={index}/{hosts}"]
        return [f"--coordinator={coordinator}", f"--host={index}/{hosts}"]

    def split(self) -> tuple[str, list[str]]:
        """The command's name and its flags.

        A launcher's flags go between the two, where no flag of the user's can take one as a value.
        """
        name, *flags = self.arguments or ("",)
        if name not in _COMMANDS:
            raise LaunchError(f"After `--` comes one of {', '.join(_COMMANDS)}, not {name!r}.")
        for flag, _ in self._values("--coordinator", "--host", "--shard"):
            raise LaunchError(f"Leave out {flag}: the launcher sets it for each process.")
        return name, flags

    def program(self, python: str) -> list[str]:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return [*(["env", *variables] if variables else []), python, "-m", "s4jax"]

    def require_lasting_output(self, mounts: Iterable[str] = ()) -> None:
        """Refuses to write results to a disk that goes when its machine does."""
        places = ("gs://", *(posixpath.join(mount, "") for mount in mounts))
        for flag, path in self._values("--workdir", "--out"):
            resolved = path if "://" in path else posixpath.normpath(path)
            if not f"{resolved}/".startswith(places):
                raise LaunchError(
                    f"{flag}={path} would be lost with its machine. "
                    f"Put it under {' or '.join(places)}"
                )

    def _values(self, *flags: str) -> Iterator[tuple[str, str]]:
        for word, following in itertools.pairwise([*self.arguments, ""]):
            flag, equals, value = word.partition("=")
            if flag in flags or f"-{flag}" in flags:  # s4jax accepts a single dash too.
                yield flag, value if equals else following
