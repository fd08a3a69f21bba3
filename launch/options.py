"""The options that several engines take, and the checks on their values."""

import argparse
import re
import sys
from collections.abc import Callable

DEFAULT_GRACE_SECONDS = 300


def matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
        return text

    return check


def count(text: str) -> int:
    return int(matching(r"\d+", "a whole number")(text))


def positive(text: str) -> int:
    return int(matching(r"[1-9]\d*", "a whole number above 0")(text))


# Kubernetes builds host names of at most 63 characters from it.
name = matching(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", "a name of up to 40 of a-z, 0-9 and -")


def add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="Print what would be submitted, and stop.")
    add("--retries", type=count, default=20, help="How often to start again; %(default)s.")
    add_pairs(parser, "--env", "NAME=VALUE", "[A-Za-z_][A-Za-z0-9_]*=.*", "A variable for s4jax.")


def add_pairs(
    parser: argparse.ArgumentParser, flag: str, form: str, pattern: str, help: str
) -> None:
    def pair(text: str) -> list[str]:
        return matching(pattern, form)(text).split("=", 1)

    help += " May be repeated."
    parser.add_argument(flag, type=pair, action="append", default=[], metavar=form, help=help)


def add_hosts(parser: argparse.ArgumentParser, default: int | None) -> None:
    help = "How many hosts train together, or how many workers mine."
    parser.add_argument("--hosts", type=positive, default=default, help=help)


def add_python(parser: argparse.ArgumentParser) -> None:
    help = "The interpreter that has s4jax; by default, this one."
    parser.add_argument("--python", default=sys.executable, help=help)


def add_resources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cpus", type=positive, default=8, help="Cores a host; %(default)s.")
    add("--gpus", type=positive, help="GPUs a host.")
    add("--memory", type=positive, help="GiB a host.")


def add_grace(parser: argparse.ArgumentParser, default: int | None = DEFAULT_GRACE_SECONDS) -> None:
    help = f"Seconds that s4jax gets to save after SIGTERM; normally {DEFAULT_GRACE_SECONDS}."
    parser.add_argument("--grace", type=positive, default=default, help=help)
