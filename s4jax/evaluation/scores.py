"""The results of an evaluation, as fractions for programs and as percentages for people."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scores:
    values: dict[str, float | None]
    """By the protocol's keys. None where there is no ground truth to score against."""
    per_class: dict[str, float | None]
    """Each class's headline; empty for a protocol without classes."""
    headline: float
    """The one value that models are ranked by."""

    def to_json(self) -> dict[str, Any]:
        return {**self.values, "per_class": self.per_class}

    def __str__(self) -> str:
        rows = [
            (key, f"{value:.4g}" if key == "threshold" else _percent(value))
            for key, value in self.values.items()
        ]
        if len(self.per_class) > 1:
            rows.append(("by class", ""))
            rows += [(f"  {name}", _percent(value)) for name, value in self.per_class.items()]
        width = max(len(name) for name, _ in rows)
        return "\n".join(f"{name:<{width}}  {text:>7}".rstrip() for name, text in rows)


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2%}"
