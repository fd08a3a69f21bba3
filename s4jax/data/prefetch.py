"""Host work that runs ahead of its consumer."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from s4jax import process


def prefetch[In, Out](function: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    """`map` on threads: in order, and only a few results ahead, so that memory stays flat."""
    threads = min(process.cores(), 32)
    pending: collections.deque[Future[Out]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def ahead[Out](items: Iterable[Out], depth: int) -> Iterator[Out]:
    """Makes a sequential stream on a thread of its own, up to `depth` items ahead."""
    stream, worker = iter(items), ThreadPoolExecutor(1)

    def ask() -> Future[list[Out]]:
        return worker.submit(list, itertools.islice(stream, 1))

    try:
        pending = collections.deque(ask() for _ in range(depth))
        while made := pending.popleft().result():
            pending.append(ask())
            yield made[0]
    finally:
        worker.shutdown(wait=False, cancel_futures=True)


def copies[Out](items: Iterable[Out], count: int) -> list[Iterator[Out]]:
    """`itertools.tee`, which would hold on to dozens of images that all its readers have passed."""
    stream = iter(items)
    queues: list[collections.deque[Out]] = [collections.deque() for _ in range(count)]

    def read(own: collections.deque[Out]) -> Iterator[Out]:
        while True:
            for item in itertools.islice(stream, 0 if own else 1):
                for queue in queues:
                    queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [read(queue) for queue in queues]
