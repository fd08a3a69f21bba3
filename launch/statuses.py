"""What s4jax's exit statuses mean to a launcher."""

import sys
from collections.abc import Callable, Iterable

BAD_INPUT, FAULT, TRY_AGAIN, INTERRUPTED = 2, 70, 75, 130
FATAL = (BAD_INPUT, FAULT)


def overall(statuses: Iterable[int]) -> int:
    """One status for all hosts. A fatal one wins, since its peers only report that they lost it."""
    return max(statuses, key=lambda status: (status in FATAL, status))


def retry(attempt: Callable[[], int], retries: int) -> int:
    status = attempt()
    for number in range(1, retries + 1):
        if status in (0, *FATAL):
            break
        print(f"launch: status {status}; retry {number} of {retries}.", file=sys.stderr)
        status = attempt()
    return status
