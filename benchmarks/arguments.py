"""`--config` and its overrides, as the `s4jax` program takes them."""

import argparse

from s4jax import config as configs


def parse_with_overrides(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, dict]:
    given, rest = parser.parse_known_args()
    if unknown := [flag for flag in rest if not flag.startswith("--config.") or "=" not in flag]:
        parser.error(f"unrecognised arguments: {' '.join(unknown)}")
    return given, dict(flag.removeprefix("--config.").split("=", 1) for flag in rest)


def parse_with_config(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, configs.Config]:
    parser.add_argument("--config", required=True)
    given, overrides = parse_with_overrides(parser)
    return given, configs.load(given.config, overrides)
